package rollout

import (
	"context"
	"io"
	"sync"
	"time"
)

const (
	// statusLag is how far behind its containers a busy kubelet's status is taken to be, at worst.
	statusLag = 2 * time.Minute
	// witnessHold is how long a log is followed when less of a longer trial is left.
	witnessHold = 5 * time.Second
	// maxWitnesses is how many of the newest containers are checked.
	maxWitnesses = 10
)

// witnesses check that containers on trial really are running. A busy kubelet
// can call a container ready for many seconds after it has exited, but it asks
// the runtime itself when to end a followed log.
type witnesses struct {
	wait    *wait
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// cleared holds a channel for each run, closed once nothing speaks against it.
	cleared map[runKey]chan struct{}
}

func (w *wait) newWitnesses(ctx context.Context) *witnesses {
	ctx, stop := context.WithCancel(ctx)
	return &witnesses{wait: w, ctx: ctx, stop: stop, cleared: map[runKey]chan struct{}{}}
}

func (ws *witnesses) close() {
	ws.stop()
	ws.running.Wait()
}

// follow starts a witness for each recent trial, and says whether all are cleared.
func (ws *witnesses) follow(trials []trial, now time.Time) bool {
	agree := true
	for _, t := range trials[max(len(trials)-maxWitnesses, 0):] {
		cleared, known := ws.cleared[t.runKey()]
		if !known {
			if now.Sub(t.until) > statusLag {
				continue
			}
			cleared = make(chan struct{})
			ws.cleared[t.runKey()] = cleared
			ws.running.Go(func() { ws.clear(t, cleared) })
		}
		select {
		case <-cleared:
		default:
			agree = false
		}
	}
	return agree
}

func (ws *witnesses) clear(t trial, cleared chan<- struct{}) {
	if ws.logEnds(t) {
		// If the status never confirms the exit, the log ended for another reason.
		select {
		case <-time.After(statusLag):
		case <-ws.ctx.Done():
		}
	}
	if ws.ctx.Err() != nil {
		return
	}
	close(cleared)
	select {
	case ws.wait.changed <- struct{}{}:
	default:
	}
}

// logEnds says whether the container's log ends before its trial does. A log
// that cannot be read is no evidence, which leaves the status to decide.
func (ws *witnesses) logEnds(t trial) bool {
	ctx, cancel := context.WithCancel(ws.ctx)
	defer cancel()

	request := logRequest(t.pod, t.spec.Name)
	request.Query.Set("follow", "true")
	request.Query.Set("tailLines", "0")
	body, err := ws.wait.client.Open(ctx, request)
	if err != nil {
		return false
	}
	defer func() { _ = body.Close() }()
	// The log may be that of a later run than the status tells of, so time that has passed proves little.
	whole := t.until.Sub(t.status.State.Running.StartedAt.Time)
	timer := time.AfterFunc(max(t.until.Sub(ws.wait.client.Now()), min(whole, witnessHold)), cancel)
	defer timer.Stop()
	_, err = io.Copy(io.Discard, body)
	return err == nil && ctx.Err() == nil
}
