package rollout

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/redact"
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

// streams passes the output of containers to Options.OnLog.
type streams struct {
	wait  *wait
	ctx   context.Context
	stop  context.CancelFunc
	all   map[runKey]*stream
	slots chan struct{}
	// emitting keeps the calls to OnLog apart.
	emitting sync.Mutex
}

func (w *wait) newStreams(ctx context.Context) *streams {
	ctx, stop := context.WithCancel(ctx)
	return &streams{wait: w, ctx: ctx, stop: stop, all: map[runKey]*stream{}, slots: make(chan struct{}, maxStreams)}
}

// follow starts a stream for each run that has none.
func (s *streams) follow(pods []*corev1.Pod) {
	if s.wait.opts.OnLog == nil {
		return
	}
	for _, pod := range pods {
		for _, c := range containersOf(pod) {
			if !c.hasRun() {
				continue
			}
			key := c.runKey()
			if s.all[key] == nil {
				done := make(chan struct{})
				s.all[key] = &stream{done: done}
				go func() {
					defer close(done)
					s.run(c)
				}()
			}
			s.all[key].exited = !c.running()
		}
	}
}

func (s *streams) close() {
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

func (s *streams) run(c container) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.ctx.Done():
		return
	}
	var backoff api.Backoff
	for {
		err := s.stream(c)
		switch {
		case err == nil || s.ctx.Err() != nil:
			return
		// The kubelet answers 400 while it is between two runs of a container.
		case api.Permanent(err) && api.Code(err) != http.StatusBadRequest:
			s.emit(c, "(output is not shown: "+s.wait.masker.Line(err.Error(), maxMessage)+")")
			return
		case !backoff.Sleep(s.ctx, err):
			return
		}
	}
}

// stream returns an error only if it could not start.
func (s *streams) stream(c container) error {
	masker, err := s.wait.maskerFor(s.ctx, c.pod, c.started(latestRun))
	if err != nil {
		return err
	}
	request := logRequest(c.pod, c.spec.Name)
	request.Query.Set("follow", "true")
	request.Query.Set("sinceSeconds", strconv.Itoa(int((time.Since(s.wait.began) + streamLead).Seconds())))
	body, err := s.wait.client.Open(s.ctx, request)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	s.copyLines(c, body, masker)
	return nil
}

// copyLines keeps only the start of a line that overflows the buffer.
func (s *streams) copyLines(c container, body io.Reader, masker *redact.Masker) {
	reader := bufio.NewReaderSize(body, 16<<10)
	for skipping := false; ; {
		data, err := reader.ReadSlice('\n')
		overflow := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !overflow && !errors.Is(err, io.EOF) {
			// The line broke off, possibly inside a secret.
			return
		}
		if !skipping {
			for _, line := range masker.Lines(string(data), maxStreamLine) {
				s.emit(c, line)
			}
		}
		if skipping = overflow; errors.Is(err, io.EOF) {
			return
		}
	}
}

func (s *streams) emit(c container, line string) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	s.wait.opts.OnLog(c.pod.Name, c.spec.Name, line)
}
