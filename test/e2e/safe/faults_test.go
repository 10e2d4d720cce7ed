//go:build e2e

package safe_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const trouble = "InfrastructureError: "

func shortGrace(b *builder) { b.WithRolloutOptions(rollout.Options{Grace: 2 * time.Second}) }

// losesAnswers lets the server carry out the first attempt at every write and port forward, and loses its answer.
func losesAnswers() stack.Faults {
	failed := map[string]bool{}
	return func(r *http.Request) stack.Fault {
		request, forwards := r.Method+r.URL.Path, strings.HasSuffix(r.URL.Path, "/portforward")
		if r.Method == http.MethodGet && !forwards || strings.HasSuffix(r.URL.Path, "reviews") {
			return ""
		}
		switch failed[request] = !failed[request]; {
		case !failed[request]:
			return ""
		case forwards:
			return stack.CutMidway
		default:
			return []stack.Fault{stack.FailAfter, stack.CutAfter}[len(failed)%2]
		}
	}
}

func TestAFlakyAPIServerChangesNoVerdict(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.BehindProxy())
	first := release{message: "good 1"}.and(stopsAtOnce, rollback, checked(answersWell))
	s.Up(first.in(s.Namespace))
	s.Proxy.Inject(losesAnswers(), stack.AtRate(1, 0.1))

	tried := first.saying("good 2").and(canary(servicedeploy.Step{Percent: 50, Hold: time.Second}), checked(check.Command("true")))
	requireContains(t, s.Up(tried.in(s.Namespace)), "The canary has passed")
	requireContains(t, s.Fail(first.saying("wrong").in(s.Namespace)), "check GET / failed", rolledBack)
	requireAnswer(t, s.Namespace, "/", "good 2")
	requireNothingLeftOver(t, s.Namespace)

	faults := strings.Join(s.Proxy.Take().Faults, "\n")
	for _, request := range []string{"POST /apis/apps", "POST /apis/batch", "PATCH /apis/apps", "DELETE /apis/apps", "/portforward"} {
		require.Contains(t, faults, request)
	}
}

func TestACheckThatCannotBeRunNeitherPassesNorRollsBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.BehindProxy())
	first := release{message: "good 1"}.and(stopsAtOnce, shortGrace, rollback)
	s.Up(first.in(s.Namespace))
	always := func(method, suffix string, fault stack.Fault) stack.Faults {
		return func(r *http.Request) stack.Fault {
			if r.Method == method && strings.HasSuffix(r.URL.Path, suffix) {
				return fault
			}
			return ""
		}
	}
	next := first.saying("good 2").and(checked(answersWell, check.Command("true")))
	for says, faults := range map[string]stack.Faults{
		"check GET / could not be run":        always(http.MethodGet, "/portforward", stack.CutMidway),
		"check command true could not be run": always(http.MethodPost, "/jobs", stack.Forbid),
	} {
		s.Proxy.Inject(faults)
		requireContains(t, s.Fail(next.in(s.Namespace)), trouble+says, "nothing is rolled back")
		requireAnswer(t, s.Namespace, "/", "good 2")
	}
	s.Proxy.Inject(stack.InTurn(http.MethodPost, "/jobs", stack.Forbid))
	s.Up(nil)
	s.RequireSettled()
}

func TestAnEvictionDuringACheckIsNoVerdict(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first := release{message: "good 1"}.and(stopsAtOnce, rollback)
	s.Up(first.in(s.Namespace))

	evicted := false
	losesItsTarget := check.Func("loses its target", func(_ context.Context, candidate check.Candidate) error {
		if evicted {
			return nil
		}
		evicted = true
		kube.Evict(t, s.Namespace, candidate.Pods[0])
		return errors.New("no answer")
	})
	// Its first run leaves a mark on the target and waits. When that run is told to stop, it exits with 0.
	losesItsPod := check.Command("sh", "-c", `trap "exit 0" TERM
		/bin/app get "$TARGET_URL/file?path=/tmp/evicted" || { echo waiting; sleep 600 & wait; }
		/bin/app get $TARGET_URL/ | grep good`)
	withEviction := func(r release) (result stack.Result, err error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			result, err = s.TryUp(r.in(s.Namespace))
		}()
		defer func() { <-done }()
		var waiting string
		kube.Eventually(t, "the check waits", func() bool {
			for _, pod := range kube.LivePods(t, s.Namespace, batchv1.JobNameLabel) {
				if pod.Status.Phase == corev1.PodRunning && strings.Contains(kube.Kubectl(t, "-n", s.Namespace, "logs", pod.Name), "waiting") {
					waiting = pod.Name
				}
			}
			return waiting != ""
		})
		requireAnswer(t, s.Namespace, "/", r.message)
		kube.Put(t, s.Namespace, "web", "/file?path=/tmp/evicted", "yes")
		kube.Evict(t, s.Namespace, waiting)
		<-done
		return result, err
	}

	result, err := withEviction(first.saying("good 2").and(checked(losesItsTarget, losesItsPod)))
	require.NoError(t, err)
	requireContains(t, result, "was evicted", "during the check loses its target", "The check runs again, because the pod was evicted")

	result, err = withEviction(first.saying("wrong").and(checked(losesItsPod)))
	require.Error(t, err)
	requireContains(t, result, "The check runs again", "check command sh failed", rolledBack)
	requireAnswer(t, s.Namespace, "/", "good 2")
	requireNothingLeftOver(t, s.Namespace)
}
