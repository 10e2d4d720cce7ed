package release

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Workload is a workload as the server returned it from Pulumi's write.
type Workload struct {
	Kind     rollout.Kind
	Metadata metav1.ObjectMeta
	Spec     struct {
		Replicas *int32
		Selector metav1.LabelSelector
		Template corev1.PodTemplateSpec
	}
}

// Check passes or fails a workload that has been written.
type Check func(context.Context, Session, *Workload) error

// FailureStep gets the failure so far. It returns that with what it adds, or nil to forgive it.
type FailureStep func(context.Context, Session, *Workload, error) error

// Gate judges a release.
type Gate struct {
	// Checks run in order, up to the first failure.
	Checks []Check
	// OnFailure steps then run in order, for as long as there is a failure.
	OnFailure []FailureStep
}

// Run returns the verdict.
func (g Gate) Run(ctx context.Context, s Session, w *Workload) (verdict error) {
	for _, check := range g.Checks {
		if verdict == nil {
			verdict = check(ctx, s, w)
		}
	}
	for _, step := range g.OnFailure {
		if verdict != nil {
			verdict = step(ctx, s, w, verdict)
		}
	}
	return verdict
}

// Rollout is the wait for a workload's pods.
type Rollout struct {
	Options rollout.Options
	// StreamLogs prints the output of the new pods.
	StreamLogs bool
	// MinReplicas is what an autoscaler must reach.
	MinReplicas int32
	// Members maps the containers of a shared pod to their services.
	Members map[string]string
}

// Wait is a Check.
func (r Rollout) Wait(ctx context.Context, s Session, w *Workload) error {
	if s.Unreachable != nil {
		s.Warn(fmt.Sprintf("The provider waited for this rollout, because the gate cannot reach its cluster: %v", s.Unreachable))
		return nil
	}
	if r.MinReplicas > 0 && ptr.Deref(w.Spec.Replicas, 1) == 0 {
		s.Warn("It was suspended outside this stack and stays at zero replicas, so no pod has run this release.")
	}
	options := s.display(r.Options)
	if r.StreamLogs {
		options.OnLog = func(pod, container, line string) {
			s.Info(fmt.Sprintf("[%s/%s] %s", pod, container, line))
			if r.Options.OnLog != nil {
				r.Options.OnLog(pod, container, line)
			}
		}
	}
	err := explain(s.Waiter.Wait(ctx, rollout.Target{
		Kind: w.Kind, Namespace: w.Metadata.Namespace, Name: w.Metadata.Name, UID: w.Metadata.UID,
		Generation: w.Metadata.Generation, Template: &w.Spec.Template, MinReplicas: r.MinReplicas,
	}, options), r.Members)
	if err != nil && w.Metadata.Annotations[stored.SkipAwait] != "true" {
		return fmt.Errorf("%w\nDo not refresh the stack until this %s is replaced or deleted: the provider would store its output unmasked", err, w.Kind)
	}
	return err
}

// WaitForCondition waits for a condition on any object.
func WaitForCondition(ctx context.Context, s Session, condition rollout.Condition, options rollout.Options) error {
	if s.Unreachable != nil {
		// The provider knows nothing of this wait, so nothing can stand in for it.
		return fmt.Errorf("the gate cannot reach the provider's cluster; set the provider's kubeconfig explicitly: %w", s.Unreachable)
	}
	return explain(s.Waiter.WaitForCondition(ctx, condition, s.display(options)), nil)
}

// display adds the session's display to the user's own callbacks.
func (s Session) display(options rollout.Options) rollout.Options {
	options.OnProgress = both(s.Progress, options.OnProgress)
	return options
}

func both(show, own func(string)) func(string) {
	return func(line string) {
		if show(line); own != nil {
			own(line)
		}
	}
}

// explain adds what only the stack knows to a report.
func explain(err error, members map[string]string) error {
	report, ok := errors.AsType[*rollout.Error](err)
	if !ok {
		return err
	}
	if member, ok := members[report.Container]; ok {
		err = fmt.Errorf("member %q failed: %w", member, err)
	}
	switch report.Reason {
	case rollout.ReasonSuperseded, rollout.ReasonPaused:
		return fmt.Errorf("%w\nSomeone changed it outside this stack. Undo that, or run `pulumi up --refresh` to apply the program again", err)
	case rollout.ReasonNotFound:
		return fmt.Errorf("%w\nIf it was deleted, run `pulumi up --refresh`. If this program's kubeconfig is not the provider's, "+
			"set the provider's kubeconfig explicitly", err)
	default:
		return err
	}
}

// LivePods returns the specs of the workload's pods that may still start a container.
func LivePods(ctx context.Context, s Session, w *Workload) (specs []corev1.PodSpec, err error) {
	err = s.precaution(ctx, "see what the old pods use", func() error {
		pods, err := cluster.Pods.In(s.Cluster, w.Metadata.Namespace).List(ctx, w.Spec.Selector.MatchLabels)
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
				specs = append(specs, pod.Spec)
			}
		}
		return err
	})
	return specs, err
}
