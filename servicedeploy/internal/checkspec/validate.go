package checkspec

import (
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/net/http/httpguts"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// Problems lists what is wrong with the check, whatever service it is for. No problem quotes a value that may be a secret.
func (s Spec) Problems() (problems problem.List) {
	switch {
	case s.HTTP != nil:
		s.HTTP.validate(&problems)
	case s.Command != nil:
		s.Command.validate(&problems)
	case s.Prometheus != nil:
		s.Prometheus.validate(&problems)
	case s.Func == nil:
		problems.Addf("WithChecks", "a check is empty; make it with check.HTTP, check.Command, check.Prometheus or check.Func")
	case s.Func.Name == "" || s.Func.Run == nil:
		problems.Addf("check.Func", "pass a name and a function")
	}
	if s.Attempts != nil && *s.Attempts < 1 {
		problems.Addf("Attempts", "%d would never run the check; pass 1 or more", *s.Attempts)
	}
	checkDuration(&problems, "Timeout", s.Timeout)
	return problems
}

func checkDuration(problems *problem.List, call string, d *time.Duration) {
	if d != nil && *d < time.Millisecond {
		problems.Addf(call, "%s is too short; pass a duration such as 2*time.Second", *d)
	}
}

func (h *HTTP) validate(problems *problem.List) {
	if _, err := url.ParseRequestURI(h.Path); err != nil || !strings.HasPrefix(h.Path, "/") || strings.Contains(h.Path, " ") {
		problems.Addf("check.HTTP", "pass an escaped path that starts with a slash, as in \"/orders/1\"; the host is always the new pod")
	}
	if h.Method != "" && (!httpguts.ValidHeaderFieldName(h.Method) || h.Method != strings.ToUpper(h.Method)) {
		problems.Addf("Method", "%q is not an HTTP method; pass one such as http.MethodPost", h.Method)
	}
	if h.Port != nil && (*h.Port < 1 || *h.Port > math.MaxUint16) {
		problems.Addf("Port", "%d is not a port; pass a number from 1 to 65535", *h.Port)
	}
	for _, status := range h.Statuses {
		if status < 200 || status > 599 {
			problems.Addf("Status", "%d is not a final HTTP status; pass one from 200 to 599", status)
		}
	}
	if slices.Contains(h.Texts, "") {
		problems.Addf("Contains", "every body contains the empty text; pass what the answer must say")
	}
	checkHeader(problems, "Header", h.Header)
	checkHeader(problems, "HasHeader", h.AnswerHeader)
	checkDuration(problems, "Within", h.Within)
}

func checkHeader(problems *problem.List, call string, header http.Header) {
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			problems.Addf(call, "pass a name without a colon or spaces, and a value on one line")
		}
	}
}

func (c *Command) validate(problems *problem.List) {
	if len(c.Words) == 0 || c.Words[0] == "" {
		problems.Addf("check.Command", "there is no program; pass it and its arguments, as in check.Command(\"./smoke\", \"-v\")")
	}
	if _, err := reference.ParseNormalizedNamed(c.Image); c.Image != "" && err != nil {
		problems.Addf("Image", "%q is not an image reference: %v", c.Image, err)
	}
}

func (p *Prometheus) validate(problems *problem.List) {
	const call = "check.Prometheus"
	if address, err := url.Parse(p.Address); err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		problems.Addf(call, "pass the server's URL first, as in \"http://prometheus.monitoring.svc:9090\"")
	}
	if p.CA != nil && p.Authorities() == nil {
		problems.Addf("CA", "the text has no certificate; pass the content of a PEM file, and not its path")
	} else if p.CA != nil && !strings.HasPrefix(strings.ToLower(p.Address), "https:") {
		problems.Addf("CA", "the server's URL does not use TLS; start it with https://")
	}
	limited := func(call, query string) {
		if !strings.Contains(query, Pods) {
			problems.Addf(call, "the query would also measure the old pods; limit it with a matcher such as {pod=~%q}", Pods)
		}
	}
	limited(call, p.Query)
	if p.SampleQuery != "" || p.MinSamples != 0 {
		limited("MinSamples", p.SampleQuery)
		if p.MinSamples < 1 {
			problems.Addf("MinSamples", "%d asks for nothing; pass 1 or more", p.MinSamples)
		}
	}
	switch {
	case p.Least == nil && p.Most == nil:
		problems.Addf(call, "any value would pass; add AtMost or AtLeast")
	case p.Least != nil && math.IsNaN(*p.Least) || p.Most != nil && math.IsNaN(*p.Most),
		p.Least != nil && p.Most != nil && *p.Least > *p.Most:
		problems.Addf(call, "no value is %s; correct the bounds", p.Bounds())
	}
	checkHeader(problems, "Header", p.Header)
}
