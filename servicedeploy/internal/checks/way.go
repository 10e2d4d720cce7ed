package checks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// way is the port forward to one pod, for one attempt. It notes its own failures, which are not the pod's.
type way struct {
	cluster *cluster.Cluster
	pod     *corev1.Pod
	// dialing counts the connections that are not open yet.
	dialing atomic.Int32
	broken  atomic.Pointer[error]
}

// client sends every request to the pod, on the port in its URL. It dials with ctx, since net/http does not
// cancel a dial when the request's context ends.
func (w *way) client(ctx context.Context) *http.Client {
	return newClient(func(_ context.Context, _, address string) (net.Conn, error) {
		_, portText, _ := net.SplitHostPort(address) // The transport made it.
		port, _ := strconv.Atoi(portText)
		return w.dial(ctx, port)
	})
}

func (w *way) dial(ctx context.Context, port int) (net.Conn, error) {
	w.dialing.Add(1)
	defer w.dialing.Add(-1)
	conn, err := w.cluster.Forward(ctx, w.pod.Namespace, w.pod.Name, port)
	if err != nil {
		w.note(err)
		return nil, err
	}
	return &watchedConn{Conn: conn, way: w}, nil
}

func (w *way) note(err error) {
	if err = troubleIn(err, w.pod); err != nil {
		w.broken.CompareAndSwap(nil, &err)
	}
}

// judge returns m, which is nil for a pass. If the port forward has failed, neither counts, and it returns trouble.
func (w *way) judge(m *miss) *miss {
	err := w.broken.Load()
	if err == nil && m != nil && w.dialing.Load() > 0 {
		err = new(errors.New("it was still being opened"))
	}
	if err == nil {
		return m
	}
	return &miss{pod: w.pod, expected: "a port forward to the pod", got: "none that works", gotText: causeOf(*err), trouble: true}
}

// watchedConn reports the first error of a connection to the port forward that opened it.
type watchedConn struct {
	net.Conn
	way   *way
	ended sync.Once
}

func (c *watchedConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	return n, c.end(err)
}

func (c *watchedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	return n, c.end(err)
}

func (c *watchedConn) Close() error {
	c.ended.Do(func() {}) // What fails from here on does so because of this call.
	return c.Conn.Close()
}

func (c *watchedConn) end(err error) error {
	if err != nil {
		c.ended.Do(func() { c.way.note(err) })
	}
	return err
}

var errNoLocalhost = errors.New("a port forward reaches only the pod's localhost, and so neither into a sandbox such as gVisor nor " +
	"an app that listens only on the pod's IP; use check.Command, which calls from inside the cluster")

// troubleIn returns what is wrong with the port forward, or nil if it was the app that refused or ended the connection.
func troubleIn(err error, pod *corev1.Pod) error {
	atPod, is := errors.AsType[*cluster.PortError](err)
	switch {
	case !is && errors.Is(err, io.EOF) && !errors.As(err, new(*cluster.Error)):
		return nil
	case !is:
		return err
	case atPod.Refused() && (sandboxed(&pod.Spec) || probed(&pod.Spec, atPod.Port)):
		return errNoLocalhost
	case atPod.Refused() || strings.Contains(atPod.Said, "connection reset") || strings.Contains(atPod.Said, "broken pipe"):
		return nil
	default:
		return err
	}
}

// sandboxes matches the usual names of the runtime classes whose pods have a network stack of their own.
var sandboxes = regexp.MustCompile(`gvisor|runsc|kata`)

func sandboxed(pod *corev1.PodSpec) bool {
	return sandboxes.MatchString(ptr.Deref(pod.RuntimeClassName, ""))
}

// probed says that the kubelet reaches this port on the pod's IP, as long as the pod is ready.
func probed(pod *corev1.PodSpec, port int) bool {
	return slices.ContainsFunc(workload.Containers(pod), func(c corev1.Container) bool {
		var target intstr.IntOrString
		switch probe := ptr.Deref(c.ReadinessProbe, corev1.Probe{}); {
		case probe.HTTPGet != nil:
			target = probe.HTTPGet.Port
		case probe.TCPSocket != nil:
			target = probe.TCPSocket.Port
		case probe.GRPC != nil:
			target = intstr.FromInt32(probe.GRPC.Port)
		}
		return int(target.IntVal) == port || target.StrVal != "" && int(workload.PortOf(pod, target).ContainerPort) == port
	})
}

// Foresee returns an error if the HTTP checks will not reach the new pods, to judge by the pods that serve now.
func (c Checker) Foresee(ctx context.Context, specs []checkspec.Spec, serving []corev1.Pod) error {
	next := &c.Workload.Spec.Template.Spec
	alike := slices.IndexFunc(serving, func(pod corev1.Pod) bool { return ptr.Equal(pod.Spec.RuntimeClassName, next.RuntimeClassName) })
	tried := map[int]bool{}
	for _, spec := range specs {
		if spec.HTTP == nil || tried[c.portOf(spec)] {
			continue
		}
		tried[c.portOf(spec)] = true
		if alike < 0 && sandboxed(next) || alike >= 0 && c.outOfReach(ctx, &serving[alike], c.portOf(spec)) {
			return fmt.Errorf("the HTTP checks of service %q may not reach its pods: %w", c.Service, errNoLocalhost)
		}
	}
	return nil
}

// outOfReach says whether a port forward cannot reach a port that the pod serves. It only reads, briefly,
// since a node reports a refused connection at once.
func (c Checker) outOfReach(ctx context.Context, pod *corev1.Pod, port int) bool {
	if sandboxed(&pod.Spec) && workload.PortOf(&pod.Spec, intstr.FromInt(port)).ContainerPort == 0 {
		return false // It may well not listen there.
	}
	conn, err := c.Cluster.Forward(ctx, pod.Namespace, pod.Name, port)
	if err != nil {
		return false // The check will retry, and report it.
	}
	defer conn.Close()
	defer time.AfterFunc(session.PollInterval, func() { _ = conn.Close() }).Stop()
	_, err = conn.Read(make([]byte, 1))
	return errors.Is(troubleIn(err, pod), errNoLocalhost)
}
