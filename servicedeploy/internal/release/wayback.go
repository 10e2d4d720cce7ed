package release

import (
	"context"
	"errors"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/traffic"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// wayBack takes a live workload to an earlier release: after a failed gate, for its group, or at a person's command.
type wayBack struct {
	session.Session
	live    *workload.Workload
	serving []corev1.Pod
	to      *stored.Release
	options rollout.Options
	// skipsSoak is set where the old pods have soaked before, and the bad ones would serve meanwhile.
	skipsSoak bool
	// withPorts says that the Services have followed a later release.
	withPorts bool
}

func portsOf(s session.Session, w *workload.Workload) traffic.Ports {
	return traffic.Ports{Session: s, Workload: w}
}

// fields returns what the workload must be given, or nil if it has that already.
func (b wayBack) fields(ctx context.Context) (session.Fields, error) {
	revisions, revisionsErr := b.live.Revisions(ctx, b.Session)
	pods, podsErr := b.live.Pods(ctx, b.Session)
	if err := errors.Join(revisionsErr, podsErr); err != nil {
		return nil, err
	}
	fields, template := session.Fields(maps.Clone(b.to.Settings)), b.live.KeepingRestart(b.to.Template)
	digests, count := record.DigestsIn(b.to), b.live.Desired()
	if replicas, fixed := fields[workload.ReplicasPath].(float64); fixed {
		count = int32(replicas)
	}
	var old, survivors []corev1.Pod
	for _, revision := range revisions {
		if workload.SameTemplate(revision.Template, template) {
			old, survivors = revision.Among(pods), revision.Among(b.serving)
		}
	}
	moved := digests.Moved(old) != ""
	if !moved && b.live.Runs(template) && reflect.DeepEqual(fields, b.live.Settings()) {
		return nil, nil
	}
	// A pod that must start again would pull its tag, which may have moved. Pods that are all still there are left alone.
	if moved || len(survivors) < int(count) && !b.live.Runs(template) {
		template = digests.Pin(template)
	}
	if fields[session.TemplatePath] = template; b.skipsSoak {
		fields[workload.MinReadyPath] = nil
	}
	return fields, nil
}

// take writes the fields, and waits until the old pods serve.
func (b wayBack) take(ctx context.Context, fields session.Fields) error {
	// A release without a count of its own is autoscaled, and so may have several pods.
	count, fixed := fields[workload.ReplicasPath].(float64)
	if b.live.WouldMultiply(int32(count)) || !fixed && b.live.WouldMultiply(2) {
		fields[workload.ReplicasPath] = max(count, 1)
		if err := b.live.Stop(ctx, b.Session, workload.TimeToGo(b.options)); err != nil {
			return err
		}
	}
	var leaving *corev1.PodSpec
	if b.withPorts && len(b.serving) > 0 {
		earlier := *b.live
		template, err := workload.Template(b.to.Template)
		if earlier.Spec.Template = *template; err == nil && podWithOtherPorts(&earlier, b.serving) != nil {
			leaving = podWithOtherPorts(&earlier, b.serving)
			err = portsOf(b.Session, &earlier).Bridge(ctx, leaving, false)
		}
		if err != nil {
			return err
		}
	}
	tree, err := session.Amend(ctx, b.Session, &b.live.Object, fields)
	if err != nil {
		return err
	}
	restored, err := workload.From(tree)
	if err == nil {
		stop := portsOf(b.Session, restored).FollowEarly(ctx, leaving)
		err = workload.Rollout{Options: b.options}.Wait(ctx, b.Session, restored)
		stop()
	}
	if err != nil || !b.withPorts || len(b.to.Ports) == 0 {
		return err
	}
	return portsOf(b.Session, restored).Restore(ctx, b.to.Ports)
}
