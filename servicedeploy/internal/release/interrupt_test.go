package release

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// interruptedActor gets Ctrl-C in its first action, which ends a while later. It notes how long its canary may then wait.
type interruptedActor struct {
	interrupt      func()
	takes, lingers time.Duration
}

func (*interruptedActor) Observe(context.Context, State) (Facts, error) {
	return Facts{Leftovers: true, Serving: true}, nil
}

func (a *interruptedActor) Do(ctx context.Context, action Action, _ State) (string, error) {
	if action == RemoveCanary {
		a.lingers = session.MayLinger(ctx, time.Minute)
		return "", nil
	}
	a.interrupt()
	time.Sleep(a.takes)
	return "", ctx.Err()
}

func TestACanarysWaitCountsFromTheInterrupt(t *testing.T) {
	const second = time.Second
	for takes, left := range map[time.Duration]time.Duration{0: 2 * second, 3 * second / 2: second / 2, 3 * second: 0} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			actor := &interruptedActor{interrupt: cancel, takes: takes, lingers: -1}
			require.ErrorIs(t, new(Loop).Run(ctx, actor, func(s *State) { s.Moment = Finished }), context.Canceled)
			require.Equal(t, left, actor.lingers)
		})
	}
}
