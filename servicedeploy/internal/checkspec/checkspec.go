// Package checkspec holds what the calls of package check have said, and says whether that is valid.
package checkspec

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Spec is one check. One of its first four fields is set. A map, slice or pointer in it is never written to.
type Spec struct {
	HTTP       *HTTP
	Command    *Command
	Prometheus *Prometheus
	Func       *Func

	// Attempts and Timeout are nil unless they were set.
	Attempts *int
	Timeout  *time.Duration
	// Member is set in a monopod, where each check is about one of several services.
	Member *Member
}

// Member is a service in a shared pod, with its main container and its main port.
type Member struct {
	Service, Container string
	Port               int
}

// HTTP is a request and what its answer must be. Zero fields were not set.
type HTTP struct {
	Method, Path, Body string
	Port               *int
	Header             http.Header

	Statuses     []int
	Texts        []string
	AnswerHeader http.Header
	Within       *time.Duration
}

// Command is what a Job runs. An empty Image is the release's.
type Command struct {
	Words []string
	Image string
}

// Pods stands for the candidate's pod names in a query.
const Pods = "$PODS"

// Prometheus is a query and the bounds of its values.
type Prometheus struct {
	Address, Query string
	Header         http.Header
	Least, Most    *float64
	// SampleQuery counts the samples, of which there must be MinSamples.
	SampleQuery string
	MinSamples  int

	AllowInconclusive bool
	// CA has certificates in PEM. Like a credential, it is no part of the fingerprint.
	CA *string `json:"-"`
}

// Authorities returns the certificates of CA, or nil if it has none.
func (p *Prometheus) Authorities() *x509.CertPool {
	if pool := x509.NewCertPool(); p.CA != nil && pool.AppendCertsFromPEM([]byte(*p.CA)) {
		return pool
	}
	return nil
}

// Func is a check in Go.
type Func struct {
	Name string
	Run  func(context.Context, Candidate) error
}

// Candidate converts to check.Candidate, which documents the fields.
type Candidate struct {
	Namespace string
	Pods      []string
	URL       string
	Client    *http.Client
}

// Sealed gives a public type a Spec that only this module can read.
type Sealed struct{ value Spec }

// Holder is any type that embeds a Sealed.
type Holder interface{ spec() Spec }

func (s Sealed) spec() Spec { return s.value }

// Open returns the Spec that h holds.
func Open(h Holder) Spec { return h.spec() }

// Edit returns a copy of what h holds, with a change.
func Edit(h Holder, change func(*Spec)) Sealed {
	s := h.spec()
	change(&s)
	return Sealed{s}
}

// Name is what messages call the check. It leaves out a URL's query and a command's arguments, which may hold a secret.
func (s Spec) Name() string {
	switch {
	case s.HTTP != nil:
		route, _, _ := strings.Cut(s.HTTP.Path, "?")
		return cmp.Or(s.HTTP.Method, http.MethodGet) + " " + route
	case s.Command != nil && len(s.Command.Words) > 0:
		return "command " + s.Command.Words[0]
	case s.Prometheus != nil:
		return "query " + strings.Join(strings.Fields(s.Prometheus.Query), " ")
	case s.Func != nil:
		return s.Func.Name
	default:
		return ""
	}
}

// Limit bounds one attempt.
func (s Spec) Limit() time.Duration {
	switch {
	case s.Timeout != nil:
		return *s.Timeout
	case s.HTTP != nil:
		return 10 * time.Second
	// Prometheus scrapes once a minute by default. It must find a new pod first, and a rate needs two scrapes.
	case s.Command != nil, s.Prometheus != nil:
		return 5 * time.Minute
	default:
		return time.Minute
	}
}

// Interval is the pause between two runs while a canary holds.
func (s Spec) Interval() time.Duration {
	switch {
	case s.Command != nil:
		return 30 * time.Second
	case s.Prometheus != nil:
		return 5 * time.Second
	default:
		return 2 * time.Second
	}
}

// Fingerprint changes when the check does, but not with a credential, which may be new in every update. It may hold a secret.
func (s Spec) Fingerprint() string {
	withoutCredentials := func(header http.Header) http.Header {
		header = header.Clone()
		header.Del("Authorization")
		header.Del("Cookie")
		return header
	}
	name := s.Name()
	if s.HTTP != nil {
		s.HTTP = new(*s.HTTP)
		s.HTTP.Header = withoutCredentials(s.HTTP.Header)
	} else if s.Prometheus != nil {
		s.Prometheus = new(*s.Prometheus)
		name += s.Prometheus.Bounds() // JSON has no infinite number.
		s.Prometheus.Header, s.Prometheus.Least, s.Prometheus.Most = withoutCredentials(s.Prometheus.Header), nil, nil
	}
	fields, _ := json.Marshal([]any{s.HTTP, s.Command, s.Prometheus, s.Attempts, s.Timeout})
	return name + string(fields)
}

// Bounds says in words what the values must be.
func (p *Prometheus) Bounds() string {
	var bounds []string
	if p.Least != nil {
		bounds = append(bounds, fmt.Sprintf("at least %g", *p.Least))
	}
	if p.Most != nil {
		bounds = append(bounds, fmt.Sprintf("at most %g", *p.Most))
	}
	return strings.Join(bounds, " and ")
}

// AnyCommand reports whether one of the checks runs in a Job.
func AnyCommand(checks []Spec) bool {
	return slices.ContainsFunc(checks, func(s Spec) bool { return s.Command != nil })
}
