package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Error is a failed request.
type Error struct {
	Request Request
	// Code is the HTTP status, or zero when there was no response.
	Code int
	Err  error

	// restarting says that the server was unreachable a moment ago.
	restarting bool
}

func newError(r Request, err error) *Error {
	failure := &Error{Request: r, Err: err}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		failure.Code = int(status.ErrStatus.Code)
	} else if loginExpired.MatchString(err.Error()) {
		failure.Code = http.StatusUnauthorized
	}
	return failure
}

func (e *Error) Error() string {
	switch {
	case e.Code == http.StatusUnauthorized:
		return fmt.Sprintf("the cluster rejected the credentials used to %s: log in again or renew them", e.Request)
	// Only for a read does a 403 prove a missing permission: quotas and admission refuse writes with one too.
	case e.Code == http.StatusForbidden && e.Request.method == "":
		return fmt.Sprintf("missing permission to %s: %v", e.Request, e.Err)
	default:
		return fmt.Sprintf("cannot %s: %v", e.Request, e.Err)
	}
}

func (e *Error) Unwrap() error { return e.Err }

// Code returns the HTTP status behind err, or zero.
func Code(err error) int {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Code
	}
	return 0
}

// Denied says whether err is a 401 or a 403.
func Denied(err error) bool {
	return Code(err) == http.StatusUnauthorized || Code(err) == http.StatusForbidden
}

// Permanent says whether trying again is pointless.
func Permanent(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return err != nil
	}
	switch failure.Code {
	case 0:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		// client-go gives a credential plugin's failure no type.
		return untrusted || strings.Contains(failure.Err.Error(), "getting credentials: ")
	case http.StatusRequestTimeout, http.StatusGone, http.StatusTooManyRequests:
		return false
	default:
		return failure.Code < http.StatusInternalServerError && !failure.restarting
	}
}

// Backoff spaces out retries. The zero value is ready to use.
type Backoff struct{ delay time.Duration }

// Sleep waits before the retry of a request that failed with err, and returns
// false if ctx ends first.
func (b *Backoff) Sleep(ctx context.Context, err error) bool {
	b.delay = min(max(2*b.delay, 100*time.Millisecond), 3*time.Second)
	delay := wait.Jitter(b.delay, 0.25)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		delay = max(delay, time.Duration(min(seconds, 30))*time.Second)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
