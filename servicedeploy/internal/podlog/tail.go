// Package podlog reads what containers write: their last lines for a report, a
// live stream, and the end of a log as a sign that a container has exited.
package podlog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

const (
	// TailLines is how many lines Tail asks for.
	TailLines = 20
	// lineEnd is how many bytes are kept from each end of a long line.
	lineEnd = 4 << 10
)

// Tail returns the last lines of the run that explains a finding, not yet masked.
// It tries the other run if the first has nothing: the kubelet may
// have restarted the container, or removed the older one, since the status.
func (r *Reader) Tail(ctx context.Context, f verdict.Finding) (string, error) {
	previous := f.Logs == verdict.PreviousRun
	text, err := r.tail(ctx, f, previous)
	if text != "" || cluster.Denied(err) || f.ExitCode == nil {
		return text, err
	}
	if other, _ := r.tail(ctx, f, !previous); other != "" {
		return other, nil
	}
	return "", err
}

func (r *Reader) tail(ctx context.Context, f verdict.Finding, previous bool) (string, error) {
	query := url.Values{"tailLines": {strconv.Itoa(TailLines)}, "previous": {strconv.FormatBool(previous)}}
	request := logRequest(f.Pod, f.Container, query)
	body, err := r.conn.Open(ctx, request)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	var lines []string
	if err := eachLine(body, func(line string) { lines = append(lines[max(len(lines)+1-TailLines, 0):], line) }); err != nil {
		return "", &cluster.Error{Request: request, Err: err}
	}
	// The kubelet says this with a 200.
	if len(lines) > 0 && strings.HasPrefix(lines[0], "unable to retrieve container logs for ") {
		return "", nil
	}
	return strings.Join(lines, ""), nil
}

// eachLine reads to the end in bounded memory: a redact.Gap takes the place of the middle of a long line.
// It drops a line that an error cut short, which may end inside a secret.
func eachLine(body io.Reader, use func(line string)) error {
	var line []byte
	for reader := bufio.NewReader(body); ; {
		data, err := reader.ReadSlice('\n')
		if line = append(line, data...); len(line) > 2*lineEnd+len(redact.Gap) {
			line = slices.Replace(line, lineEnd, len(line)-lineEnd, []byte(redact.Gap)...)
		}
		switch {
		case err == nil || errors.Is(err, io.EOF) && len(line) > 0:
			use(string(line))
			line = line[:0]
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

func logRequest(pod *corev1.Pod, container string, query url.Values) cluster.Request {
	query.Set("container", container)
	return cluster.Request{Resource: cluster.Pods.GVR(), Namespace: pod.Namespace, Name: pod.Name, Subresource: "log", Query: query}
}
