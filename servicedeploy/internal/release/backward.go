package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

func (a *actor) settlePorts(ctx context.Context) error {
	return a.Precaution(ctx, "restore the ports of the Services", func() error { return a.ports().Settle(ctx) })
}

// awaitOld waits for pods that have passed before, within the program's timeout.
func (a *actor) awaitOld(ctx context.Context, old *workload.Workload) error {
	options, err := a.options(ctx)
	if err != nil {
		return err
	}
	return workload.Rollout{Options: options}.Wait(ctx, a.Session, old)
}

// letGo returns once no pod of the new workload has a volume of the old ones.
func (a *actor) letGo(ctx context.Context, s State) error {
	if s.Mounts {
		return a.stop(ctx, a.live)
	} else if a.live == nil {
		return nil
	}
	return wait.PollUntilContextTimeout(ctx, session.PollInterval, waitopts.DefaultTimeout, true, func(context.Context) (bool, error) {
		pods, err := a.live.PodsOn(ctx, a.Session, a.writers...)
		return !slices.ContainsFunc(pods, workload.Unfinished), err
	})
}

func (a *actor) handBack(ctx context.Context, s State) (string, error) {
	const failed = "The workload that was stopped for this one could not be started again"
	if err := a.letGo(ctx, s); err != nil {
		return failed, err
	}
	var notes []string
	for _, old := range a.writers {
		pod, err := old.Successor(ctx, a.Session)
		if pod != "" {
			notes = append(notes, fmt.Sprintf("The %s stays stopped, because the pod %s has one of its volumes now", old, pod))
			continue
		}
		if err == nil {
			old, err = old.Start(ctx, a.Session)
		}
		// An update that has ended for another reason leaves no time to wait.
		if err == nil && s.blamed() && old.KeepsRunning() {
			err = a.awaitOld(ctx, old)
		}
		if err != nil {
			return failed, err
		}
		notes = append(notes, fmt.Sprintf("The %s has its volume back. The next `pulumi up` tries the program's release again", old))
	}
	return strings.Join(notes, "\n"), nil
}

func (a *actor) rollBack(ctx context.Context) (string, error) {
	const failed = "The rollback failed too"
	if a.live == nil || a.passed == nil || a.passed.Template == nil {
		return fmt.Sprintf("Nothing was rolled back: no release of this %s has passed yet", a.next.Kind), nil
	}
	began := time.Now()
	fields, err := a.wayBack(ctx)
	if err != nil {
		return failed, err
	} else if fields == nil {
		return "Nothing was rolled back: these are the pods of the last release that passed", nil
	}
	a.Progress("rolling back")
	// A release without a count of its own is autoscaled, and so may have several pods.
	count, fixed := fields[workload.ReplicasPath].(float64)
	if a.live.WouldMultiply(int32(count)) || !fixed && a.live.WouldMultiply(2) {
		fields[workload.ReplicasPath], err = max(count, 1), a.stop(ctx, a.live)
	}
	var tree session.Tree
	if err == nil {
		tree, err = session.Amend(ctx, a.Session, &a.live.Object, fields)
	}
	var restored *workload.Workload
	if err == nil {
		restored, err = workload.From(tree)
	}
	if err == nil {
		err = a.awaitOld(ctx, restored)
	}
	if err != nil {
		return failed, err
	}
	return fmt.Sprintf("Rolled back to the last release that passed, which was serving after %s. "+
		"The next `pulumi up` tries the program's release again", time.Since(began).Round(100*time.Millisecond)), nil
}

// wayBack returns the fields that a rollback writes, or nil if the workload has them already.
func (a *actor) wayBack(ctx context.Context) (session.Fields, error) {
	revisions, revisionsErr := a.live.Revisions(ctx, a.Session)
	pods, podsErr := a.live.Pods(ctx, a.Session)
	if err := errors.Join(revisionsErr, podsErr); err != nil {
		return nil, err
	}
	fields, template := session.Fields(maps.Clone(a.passed.Settings)), a.live.KeepingRestart(a.passed.Template)
	digests, count := workload.Digests(a.passed.Digests), a.live.Desired()
	if replicas, fixed := fields[workload.ReplicasPath].(float64); fixed {
		count = int32(replicas)
	}
	var old, survivors []corev1.Pod
	for _, revision := range revisions {
		if workload.SameTemplate(revision.Template, template) {
			old, survivors = revision.Among(pods), revision.Among(a.serving)
		}
	}
	moved := digests.Moved(old) != ""
	if !moved && a.live.Runs(template) && reflect.DeepEqual(fields, a.live.Settings()) {
		return nil, nil
	}
	// A pod that must start again would pull its tag, which may have moved. Pods that are all still there are left alone.
	if moved || len(survivors) < int(count) {
		template = digests.Pin(template)
	}
	if fields[session.TemplatePath] = template; a.Soak > 0 {
		fields[workload.MinReadyPath] = nil // The old pods have soaked before, and the bad ones would serve meanwhile.
	}
	return fields, nil
}
