package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	// afterInterrupt bounds each action that tidies up once the update has been interrupted.
	afterInterrupt = 15 * time.Second
	// lingerAfterInterrupt is how long after it a canary may still wait for its callers to leave. Pulumi kills the program after 5 s.
	lingerAfterInterrupt = session.ProxyLag
	// outage is how long a request may keep failing while a bad release is taken back. An API server restarts in less.
	outage = 2 * time.Minute
)

// Actor reads the facts of one release, and carries out its actions.
type Actor interface {
	Observe(ctx context.Context, s State) (Facts, error)
	// Do may return a line for the report of a release that has failed.
	Do(ctx context.Context, action Action, s State) (note string, err error)
}

// Loop is one release in one update. It is not safe for concurrent use.
type Loop struct{ state State }

// ErrFailed stands for a failure that has been reported already.
var ErrFailed = errors.New("its release has failed")

// Run applies the news, and acts until nothing is due. It returns the report of a failure once, and ErrFailed after that.
func (l *Loop) Run(ctx context.Context, actor Actor, news func(*State)) error {
	if l.state.FailedAt != None {
		return ErrFailed
	}
	news(&l.state)
	interrupted := sync.OnceValue(time.Now)
	defer context.AfterFunc(unstoppable(ctx), func() { interrupted() })()
	var verdict error
	var notes strings.Builder
	for phase, action := Next(l.state); action != None; phase, action = Next(l.state) {
		failedBefore := l.state.FailedAt != None
		note, err := l.do(ctx, actor, action, interrupted)
		l.state = l.state.After(action, err != nil, isEvidence(err))
		l.state.Aborted = l.state.Aborted || errors.As(err, new(abortion))
		switch {
		case err != nil && !failedBefore:
			if verdict = err; cluster.IsInfrastructure(err) && !l.state.Evidence {
				notes.WriteString("\nThis says nothing about the release, so nothing is rolled back. The next `pulumi up` goes on with it")
			}
		case err != nil:
			fmt.Fprintf(&notes, "\n%s: %v", cmp.Or(note, "An error followed while "+string(phase)), err)
		case note != "":
			fmt.Fprintf(&notes, "\n%s", note)
		}
	}
	if notes.Len() == 0 {
		return verdict
	} else if verdict == nil {
		return errors.New(strings.TrimSpace(notes.String()))
	}
	if l.state.Did(RollBack) && l.state.TakenBack || l.state.Did(HandBack) {
		verdict = workload.WithoutCommand(verdict)
	}
	return fmt.Errorf("%w%s", verdict, &notes)
}

func (l *Loop) do(ctx context.Context, actor Actor, action Action, interrupted func() time.Time) (string, error) {
	if l.state.FailedAt != None {
		ctx = unstoppable(ctx)
	}
	if ctx.Err() != nil && l.state.FailedAt != None {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterInterrupt)
		defer cancel()
		ctx = session.LingeringUntil(ctx, interrupted().Add(lingerAfterInterrupt))
	} else if l.state.Evidence {
		ctx = cluster.WithPatience(ctx, outage)
	}
	if action != Observe {
		return actor.Do(ctx, action, l.state)
	}
	facts, err := actor.Observe(ctx, l.state)
	if err == nil {
		l.state.Facts = facts
	}
	return "", err
}

// badRelease is a failure of the release itself that is neither a wait's nor a check's.
type badRelease struct{ error }

// notTheRelease are the ends of a wait that say nothing about the new pods.
var notTheRelease = []rollout.Reason{
	"", rollout.ReasonCanceled, rollout.ReasonSuperseded, rollout.ReasonPaused, rollout.ReasonNotFound, rollout.ReasonAccessDenied,
	rollout.ReasonAPIError,
}

func isEvidence(err error) bool {
	return errors.As(err, new(badRelease)) || errors.As(err, new(abortion)) || errors.As(err, new(*check.Error)) ||
		!cluster.IsInfrastructure(err) && !slices.Contains(notTheRelease, workload.ReasonOf(err))
}
