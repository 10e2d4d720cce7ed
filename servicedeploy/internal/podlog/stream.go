package podlog

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

const (
	maxStreams    = 20
	maxStreamLine = 2000
	// streamLead is how far before the wait a stream starts. Pods that were
	// already running have much more.
	streamLead = time.Minute
	// streamDrain is how long the end of a wait is put off for the last lines of
	// containers that have exited.
	streamDrain = time.Second
)

type stream struct {
	done chan struct{}
	// exited means that the stream is about to end by itself.
	exited bool
}

// Streams passes the output of containers to Options.OnLog.
type Streams struct {
	*Reader
	began time.Time
	ctx   context.Context
	stop  context.CancelFunc
	all   map[verdict.RunKey]*stream
	slots chan struct{}
	// emitting keeps the calls to OnLog apart.
	emitting sync.Mutex
}

func (r *Reader) NewStreams(ctx context.Context) *Streams {
	ctx, stop := context.WithCancel(ctx)
	return &Streams{
		Reader: r, began: time.Now(), ctx: ctx, stop: stop, all: map[verdict.RunKey]*stream{}, slots: make(chan struct{}, maxStreams),
	}
}

// Follow starts a stream for each run that has none.
func (s *Streams) Follow(pods []*corev1.Pod) {
	if s.opts.OnLog == nil {
		return
	}
	for _, pod := range pods {
		for _, c := range verdict.ContainersOf(pod) {
			if !c.HasRun() {
				continue
			}
			key := c.RunKey()
			if s.all[key] == nil {
				done := make(chan struct{})
				s.all[key] = &stream{done: done}
				go func() {
					defer close(done)
					s.run(c)
				}()
			}
			s.all[key].exited = !c.Running()
		}
	}
}

// Close returns after the last call of OnLog.
func (s *Streams) Close() {
	drain, cancel := context.WithTimeout(s.ctx, streamDrain)
	defer cancel()
	for _, stream := range s.all {
		if stream.exited {
			select {
			case <-stream.done:
			case <-drain.Done():
			}
		}
	}
	s.stop()
	for _, stream := range s.all {
		<-stream.done
	}
}

func (s *Streams) run(c verdict.Container) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.ctx.Done():
		return
	}
	var backoff cluster.Backoff
	for {
		err := s.stream(c)
		switch {
		case err == nil || s.ctx.Err() != nil:
			return
		// The kubelet answers 400 while it is between two runs of a container.
		case cluster.Permanent(err) && cluster.Code(err) != http.StatusBadRequest:
			s.emit(c, "(output is not shown: "+ErrorText(err, s.Masker(c.Pod), maxStreamLine)+")")
			return
		case !backoff.Sleep(s.ctx, err):
			return
		}
	}
}

// stream returns an error only if it could not start.
func (s *Streams) stream(c verdict.Container) error {
	masker, err := s.MaskerFor(s.ctx, c.Pod, c.Started(verdict.LatestRun))
	if err != nil {
		return err
	}
	since := strconv.Itoa(int((time.Since(s.began) + streamLead).Seconds()))
	body, err := s.conn.Open(s.ctx, logRequest(c.Pod, c.Spec.Name, url.Values{"follow": {"true"}, "sinceSeconds": {since}}))
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	// A stream that breaks is not resumed.
	_ = eachLine(body, func(text string) {
		for _, line := range masker.Lines(text, maxStreamLine) {
			s.emit(c, line)
		}
	})
	return nil
}

func (s *Streams) emit(c verdict.Container, line string) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	s.opts.OnLog(c.Pod.Name, c.Spec.Name, line)
}
