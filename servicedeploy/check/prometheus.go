package check

import (
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
)

// PrometheusCheck is a query about the new pods.
type PrometheusCheck struct{ sealed }

// Prometheus passes if every value of an instant query is within the bounds. The query must limit itself
// to the new pods with $PODS, which becomes a regular expression of their names, as in {pod=~"$PODS"}.
//
// An address with a host like prometheus.monitoring.svc is a Service in the cluster, and is reached through
// the API server. Any other is called from the machine that runs Pulumi, and may redirect only with a 307 or a 308,
// to the same host and not out of TLS.
//
// No data, too few samples and NaN are inconclusive. The query is then repeated until the timeout, and fails.
// A server that is down, or whose answer has warnings, gives no verdict: that ends in a rollout.InfrastructureError.
//
// A canary has no traffic at first, so its queries run during the steps and once more after them. Only that last run
// must be conclusive. Prometheus must find the pods themselves, as it does with WithMetrics, or else it sees a canary
// only once that has joined a Service.
func Prometheus(address, query string) PrometheusCheck {
	return PrometheusCheck{}.with(func(p *checkspec.Prometheus) { p.Address, p.Query = address, query })
}

func (c PrometheusCheck) with(change func(*checkspec.Prometheus)) PrometheusCheck {
	return PrometheusCheck{checkspec.Edit(c, func(s *checkspec.Spec) { s.Prometheus = changed(s.Prometheus, change) })}
}

// AtMost sets the largest value that passes.
func (c PrometheusCheck) AtMost(bound float64) PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.Most = &bound })
}

// AtLeast sets the smallest value that passes.
func (c PrometheusCheck) AtLeast(bound float64) PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.Least = &bound })
}

// MinSamples keeps the check inconclusive until the values of a second query add up to count, such as
// the number of requests behind an error rate. That query needs $PODS too.
func (c PrometheusCheck) MinSamples(count int, query string) PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.MinSamples, p.SampleQuery = count, query })
}

// AllowInconclusive makes a check that stays inconclusive a warning, and lets the release go on. A server
// that cannot be reached, refuses the query or gives a partial answer still stops it.
func (c PrometheusCheck) AllowInconclusive() PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.AllowInconclusive = true })
}

// Header adds a header to the request, such as Authorization. Its value is masked like a secret.
func (c PrometheusCheck) Header(name, value string) PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.Header = withEntry(p.Header, name, value) })
}

// CA sets the authorities that the server's certificate may come from, in place of the system's. Pass the text of a PEM file.
func (c PrometheusCheck) CA(pem string) PrometheusCheck {
	return c.with(func(p *checkspec.Prometheus) { p.CA = &pem })
}

// Attempts sets how often the query may fail in a row, a second apart, before the check does. The default is 1.
func (c PrometheusCheck) Attempts(count int) PrometheusCheck {
	return PrometheusCheck{attempts(c, count)}
}

// Timeout bounds the wait for a conclusive answer. The default is 5 minutes, which has room for several scrapes.
func (c PrometheusCheck) Timeout(limit time.Duration) PrometheusCheck {
	return PrometheusCheck{timeout(c, limit)}
}
