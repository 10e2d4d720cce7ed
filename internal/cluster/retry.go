package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxAttempts gives a request about 10 seconds of retries, or longer if the server asks for that.
	maxAttempts = 8
	// longestPause is the most that a Retry-After can ask for.
	longestPause = time.Minute
)

// Backoff spaces out retries. The zero value is ready to use.
type Backoff struct{ delay time.Duration }

// Sleep waits before the retry of a request that failed with err, and returns
// false if ctx ends first.
func (b *Backoff) Sleep(ctx context.Context, err error) bool {
	b.delay = min(max(2*b.delay, 100*time.Millisecond), 3*time.Second)
	seconds, _ := apierrors.SuggestsClientDelay(err)
	if failure, ok := errors.AsType[*Error](err); ok {
		seconds = max(seconds, failure.retryAfter)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(max(wait.Jitter(b.delay, 0.25), min(time.Duration(seconds)*time.Second, longestPause))):
		return true
	}
}

type patienceKey struct{}

// WithPatience makes Objects retry each request for at least this long. It is for work that must outlast an outage.
func WithPatience(ctx context.Context, patience time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience)
}

// persist repeats attempt until it has an answer that a retry would not change. If there is none in time, it returns
// an InfrastructureError.
func persist(ctx context.Context, attempt func() error) error {
	patience, _ := ctx.Value(patienceKey{}).(time.Duration)
	var backoff Backoff
	began, err := time.Now(), attempt()
	for attempts := 1; transient(err) && ctx.Err() == nil; attempts++ {
		// Even a request that hung until its timeout gets a second attempt.
		if spent := time.Since(began); spent >= patience && (attempts >= maxAttempts || attempts > 1 && spent >= requestTimeout) {
			if Denied(err) {
				return err // The refusal has outlasted a restart of the server, so it is real.
			}
			return &InfrastructureError{Err: err}
		}
		earlier := err
		if backoff.Sleep(ctx, err) {
			err = attempt()
		}
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w while retrying: %w", ctx.Err(), earlier)
		}
	}
	return err
}

// twice gives a read a second attempt. It is for callers that have a loop of their own, or can do without the answer.
func twice(ctx context.Context, attempt func() error) error {
	err := attempt()
	if transient(err) && new(Backoff).Sleep(ctx, err) {
		if again := attempt(); again == nil || ctx.Err() == nil {
			return again
		}
	}
	return err
}
