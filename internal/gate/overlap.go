package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/typed"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

var (
	jobs = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	pods = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
)

// NoOverlap returns the option that keeps a new Job from running beside an earlier version, which
// Pulumi deletes only at the end of an update that succeeds. An earlier Job that is running is
// waited for. One that has not started, as with a missing image, is suspended so that it never does.
func (g *Guard) NoOverlap(service string, waiting Waiting) (pulumi.ResourceOption, error) {
	ctx := g.ctx
	hook, err := g.hook("wait for earlier runs of", false, func(args *pulumi.ResourceHookArgs) error {
		connection, err := waiting.Cluster.get(ctx.Context())
		namespace := text(args.NewInputs, "metadata", "namespace")
		if err != nil || connection.offline || connection.unknown != nil {
			return err
		}
		if namespace == "" {
			namespace = metav1.NamespaceDefault
		}
		earlier, err := list[batchv1.Job](ctx.Context(), connection.client.Resource(jobs).Namespace(namespace), labels.Member(service))
		if err != nil {
			return err
		}
		owner := text(args.NewInputs, "metadata", "annotations", labels.Owner)
		for _, job := range earlier {
			if job.Annotations[labels.Owner] == owner && !settled(&job) {
				if err := connection.settle(ctx.Context(), &job, waiting.options(ctx)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{BeforeCreate: hook}), err
}

func settled(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed || c.Type == batchv1.JobSuspended)
	})
}

func (c *connection) settle(ctx context.Context, job *batchv1.Job, options rollout.Options) error {
	own, err := list[corev1.Pod](ctx, c.client.Resource(pods).Namespace(job.Namespace), map[string]string{batchv1.ControllerUidLabel: string(job.UID)})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(own, working) {
		// Its output is not shown, because its secrets may have changed since.
		options = rollout.Options{Timeout: options.Timeout, OnProgress: options.OnProgress}
		err := c.waiter.Wait(ctx, rollout.Target{Kind: rollout.KindJob, Namespace: job.Namespace, Name: job.Name, UID: job.UID}, options)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
			return fmt.Errorf("the earlier Job %[2]s is still running; let it finish, or stop it with `kubectl -n %[1]s delete job %[2]s`",
				job.Namespace, job.Name)
		}
		if report, ok := errors.AsType[*rollout.Error](err); err == nil || ok && (report.Reason == rollout.ReasonJobFailed || report.Reason == rollout.ReasonNotFound) {
			return nil
		} else if !ok || report.Reason == rollout.ReasonAccessDenied || report.Reason == rollout.ReasonAPIError {
			return err
		}
	}
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = c.client.Resource(jobs).Namespace(job.Namespace).
		Patch(request, job.Name, types.MergePatchType, []byte(`{"spec":{"suspend":true}}`), metav1.PatchOptions{FieldManager: handoverManager})
	return err
}

// working reports whether any container of the pod is running.
func working(pod corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
}

func list[T any](ctx context.Context, client dynamic.ResourceInterface, selector map[string]string) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return typed.List[T](ctx, client, k8slabels.Set(selector).String())
}
