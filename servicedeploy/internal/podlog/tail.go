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
	request := logRequest(f.Pod, f.Container)
	request.Query.Set("tailLines", strconv.Itoa(TailLines))
	request.Query.Set("previous", strconv.FormatBool(previous))
	body, err := r.conn.Open(ctx, request)
	if err != nil {
		return "", err
	}
	defer func() { _ = body.Close() }()
	text, err := lastLines(body)
	if err != nil {
		return "", &cluster.Error{Request: request, Err: err}
	}
	// The kubelet says this with a 200.
	if strings.HasPrefix(text, "unable to retrieve container logs for ") {
		return "", nil
	}
	return text, nil
}

// lastLines reads to the end in bounded memory, however long the lines are.
func lastLines(body io.Reader) (string, error) {
	reader := bufio.NewReader(body)
	var lines []string
	for {
		line, err := readLine(reader)
		if line != "" {
			lines = append(lines[max(len(lines)+1-TailLines, 0):], line)
		}
		if errors.Is(err, io.EOF) {
			return strings.Join(lines, ""), nil
		} else if err != nil {
			return "", err
		}
	}
}

// readLine puts a redact.Gap in place of the middle of a long line.
func readLine(reader *bufio.Reader) (string, error) {
	var line []byte
	for {
		data, err := reader.ReadSlice('\n')
		if line = append(line, data...); len(line) > 2*lineEnd+len(redact.Gap) {
			line = slices.Replace(line, lineEnd, len(line)-lineEnd, []byte(redact.Gap)...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return string(line), err
		}
	}
}

func logRequest(pod *corev1.Pod, container string) cluster.Request {
	return cluster.Request{
		Resource: cluster.Pods.GVR(), Namespace: pod.Namespace, Name: pod.Name, Subresource: "log",
		Query: url.Values{"container": {container}},
	}
}
