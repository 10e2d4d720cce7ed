package checks

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

const (
	// longestQuery bounds one attempt, so that a server that hangs is asked again.
	longestQuery = time.Minute
	maxRedirects = 10
)

// badQuery is a query that the server has understood, and that can never pass.
type badQuery struct{ error }

var serviceHost = regexp.MustCompile(`^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.cluster\.local)?\.?$`)

// Server returns the Service that the query's address names, if it does.
func Server(p *checkspec.Prometheus) (types.NamespacedName, bool) {
	if p != nil {
		if address, err := url.Parse(p.Address); err == nil {
			if parts := serviceHost.FindStringSubmatch(address.Hostname()); parts != nil {
				return types.NamespacedName{Name: parts[1], Namespace: parts[2]}, true
			}
		}
	}
	return types.NamespacedName{}, false
}

func (c Checker) query(ctx context.Context, spec checkspec.Spec, pods []corev1.Pod) *miss {
	ctx, cancel := context.WithTimeout(ctx, min(spec.Limit(), longestQuery))
	defer cancel()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if spec.Prometheus.CA != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: spec.Prometheus.Authorities()}
	}
	client := &http.Client{Transport: transport, CheckRedirect: safeRedirect}
	if server, inCluster := Server(spec.Prometheus); inCluster {
		transport.Proxy, transport.DialContext = nil, func(_ context.Context, _, address string) (net.Conn, error) {
			return c.forwardToService(ctx, server, address)
		}
		client.CheckRedirect = noRedirect
	}
	return measure(ctx, client, spec.Prometheus, workload.Names(pods))
}

// safeRedirect follows a redirect only if it keeps the query, and keeps the headers on their host and in TLS.
// Of the headers, net/http by itself protects only Authorization and Cookie.
func safeRedirect(next *http.Request, via []*http.Request) error {
	last := via[len(via)-1].URL
	leavesTLS := last.Scheme == "https" && next.URL.Scheme != "https"
	if next.Method != http.MethodPost || next.URL.Hostname() != last.Hostname() || leavesTLS || len(via) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// forwardToService connects to a ready pod behind the Service's port in address.
func (c Checker) forwardToService(ctx context.Context, name types.NamespacedName, address string) (net.Conn, error) {
	service, err := cluster.Services.In(c.Cluster, name.Namespace).Get(ctx, name.Name)
	if err != nil {
		return nil, err
	}
	_, number, _ := net.SplitHostPort(address) // The transport made it.
	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return fmt.Sprint(port.Port) == number })
	if i < 0 || len(service.Spec.Selector) == 0 {
		return nil, fmt.Errorf("the Service %s has no port %s that leads to pods of its own; correct the address", name, number)
	}
	pods, err := workload.ReadyPods(ctx, c.Session, name.Namespace, service.Spec.Selector)
	if len(pods) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("the Service %s has no ready pod", name))
	}
	target := service.Spec.Ports[i].TargetPort
	port := cmp.Or(target.IntVal, workload.PortOf(&pods[0].Spec, target).ContainerPort)
	return c.Cluster.Forward(ctx, name.Namespace, pods[0].Name, int(port))
}

func measure(ctx context.Context, client *http.Client, p *checkspec.Prometheus, pods []string) *miss {
	// In a regular expression, only the dots of a pod's name are special. Unlike \., [.] works in every kind of PromQL string.
	names := strings.ReplaceAll(strings.Join(pods, "|"), ".", "[.]")
	ask := func(query string) ([]float64, error) {
		return instantQuery(ctx, client, p, strings.ReplaceAll(query, checkspec.Pods, names))
	}

	values, err := ask(p.Query)
	var counts []float64
	if err == nil && p.MinSamples > 0 {
		counts, err = ask(p.SampleQuery)
	}
	if err != nil {
		m := &miss{expected: "a result from Prometheus", got: "none", gotText: withoutURL(err), trouble: !errors.As(err, new(badQuery))}
		if errors.As(err, new(x509.UnknownAuthorityError)) {
			m.got = "a certificate of an unknown authority, which the check's CA can name"
		}
		return m
	}
	samples := 0.0
	for _, count := range counts {
		samples += count
	}
	if math.IsNaN(samples) || samples < float64(p.MinSamples) {
		return &miss{expected: fmt.Sprintf("at least %d samples", p.MinSamples), got: fmt.Sprintf("%g", samples), inconclusive: true}
	}
	for _, value := range values {
		if p.Least != nil && value < *p.Least || p.Most != nil && value > *p.Most {
			return &miss{expected: p.Bounds(), got: fmt.Sprintf("%g", value)}
		}
	}
	switch {
	case len(values) == 0:
		return &miss{expected: p.Bounds(), got: "no data", inconclusive: true}
	case slices.ContainsFunc(values, math.IsNaN):
		return &miss{expected: p.Bounds(), got: "NaN", inconclusive: true}
	default:
		return nil
	}
}

// instantQuery returns the value of each series, or the one of a scalar.
func instantQuery(ctx context.Context, client *http.Client, p *checkspec.Prometheus, query string) ([]float64, error) {
	address, err := url.JoinPath(p.Address, "api/v1/query")
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	maps.Copy(header, p.Header)
	got, err := send(ctx, client, http.MethodPost, address, header, url.Values{"query": {query}}.Encode())
	if err != nil {
		return nil, err
	}
	var response struct {
		Status, Error string
		// Warnings tell of a store that did not answer. VictoriaMetrics sets IsPartial.
		Warnings  []string
		IsPartial bool
		Data      struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	err = json.Unmarshal([]byte(got.body), &response)
	// Some versions put mere advice among the warnings.
	warnings := slices.DeleteFunc(response.Warnings, func(text string) bool { return strings.HasPrefix(text, "PromQL info:") })
	switch {
	case len(got.body) > maxBody:
		return nil, badQuery{errors.New("the result is over 1 MiB; aggregate it, as with sum or max")}
	case err == nil && got.status == http.StatusBadRequest:
		return nil, badQuery{fmt.Errorf("status %d: %s", got.status, response.Error)}
	case got.status/100 == 3:
		return nil, fmt.Errorf("status %d, a redirect that is not followed; pass the address that answers queries", got.status)
	case err != nil || response.Status != "success":
		return nil, fmt.Errorf("status %d: %s", got.status, cmp.Or(response.Error, got.excerpt()))
	case len(warnings) > 0 || response.IsPartial:
		return nil, errors.New(strings.Join(append([]string{"the answer is partial"}, warnings...), "; "))
	}
	// A point is a time and a number as text.
	var series []struct{ Value [2]any }
	switch response.Data.ResultType {
	case "vector":
		err = json.Unmarshal(response.Data.Result, &series)
	case "scalar":
		series = make([]struct{ Value [2]any }, 1)
		err = json.Unmarshal(response.Data.Result, &series[0].Value)
	default:
		err = fmt.Errorf("the result is a %s; make it one number for each series, as with rate or max_over_time", response.Data.ResultType)
	}
	values := make([]float64, len(series))
	for i := 0; i < len(series) && err == nil; i++ {
		if values[i], err = strconv.ParseFloat(fmt.Sprint(series[i].Value[1]), 64); err != nil {
			err = errors.New("a series has no number; reduce a histogram with histogram_quantile")
		}
	}
	if err != nil {
		return nil, badQuery{err}
	}
	return values, nil
}
