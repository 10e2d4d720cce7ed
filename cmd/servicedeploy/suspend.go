package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
)

// scaleCommand is suspend or resume.
type scaleCommand struct {
	selection
	output  format
	options suspend.Options
	resumes bool
}

func newSuspend() *cobra.Command {
	return (&scaleCommand{}).command("suspend", "Take workloads to zero replicas or pause CronJobs, and remember how they were")
}

func newResume() *cobra.Command {
	s := &scaleCommand{resumes: true}
	cmd := s.command("resume", "Undo a suspend, and wait until the pods are ready")
	cmd.Flags().Int32Var(&s.options.FallbackReplicas, "fallback-replicas", 0, "the count for a workload that has no saved one")
	return cmd
}

func (s *scaleCommand) command(verb, summary string) *cobra.Command {
	s.resources = []string{"cronjobs.batch", "deployments.apps", "statefulsets.apps"}
	cmd := &cobra.Command{
		Use: verb + " (KIND/NAME... | KIND NAME... | [KIND] -l SELECTOR)", Short: summary, RunE: s.run,
		Example: fmt.Sprintf("  servicedeploy %[1]s deployment/api -n preview\n  servicedeploy %[1]s -l team=shop -n preview", verb),
	}
	s.addTo(cmd)
	s.output.addTo(cmd)
	cmd.Flags().DurationVar(&s.options.Timeout, "timeout", 10*time.Minute, "how long to wait")
	cmd.Flags().BoolVar(&s.options.NoWait, "no-wait", false, "return after the write")
	return cmd
}

func (s *scaleCommand) run(cmd *cobra.Command, args []string) error {
	c, objects, err := s.find(cmd.Context(), args)
	if err != nil {
		return err
	}
	for _, each := range objects {
		if !slices.Contains(s.resources, strings.ToLower(each.kind.Kind)+"s."+each.kind.Group) {
			return fmt.Errorf("%s cannot be suspended or resumed; name a Deployment, a StatefulSet or a CronJob", each)
		}
	}
	client, clientErr := suspend.NewClient(c.config)
	waiter, waiterErr := rollout.NewWaiter(c.config)
	if err := errors.Join(clientErr, waiterErr); err != nil {
		return err
	}
	act, status := client.Suspend, "suspended"
	if s.resumes {
		act, status = client.Resume, "resumed"
	}
	return forEach(cmd, s.output, objects, func(o object, r *result, shown *display) error {
		// Package suspend counts a missing workload as suspended. In a shell it is more likely a typing mistake.
		resource, _ := meta.UnsafeGuessKindToResource(o.kind)
		if _, err := c.objects.Resource(resource).Namespace(o.namespace).Get(cmd.Context(), o.name, metav1.GetOptions{}); err != nil {
			return err
		}
		// The write comes first and alone, so that the display follows the workload only once it has changed.
		workload, atOnce := suspend.Workload{Kind: suspend.Kind(o.kind.Kind), Namespace: o.namespace, Name: o.name}, s.options
		atOnce.NoWait = true
		written, err := act(cmd.Context(), workload, atOnce)
		if err != nil {
			return err
		}
		if r.Status, r.Changed, r.Replicas = status, &written.Changed, &written.Replicas; written.Suspended {
			r.Status = "suspended" // A resume leaves a workload off that was off before the suspend.
		}
		if s.options.NoWait || written.Suspended && s.resumes {
			return nil
		}
		defer showProgress(cmd.Context(), waiter, o, shown)()
		_, err = act(cmd.Context(), workload, s.options) // It finds nothing left to write, and waits.
		return err
	})
}

// showProgress follows a workload for the display alone, until stop is called.
func showProgress(ctx context.Context, waiter *rollout.Waiter, o object, shown *display) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		target := rollout.Target{Kind: rollout.Kind(o.kind.Kind), Namespace: o.namespace, Name: o.name, UntilPodsGone: true}
		show := func(line string) { shown.progress(o.String(), line) }
		_ = waiter.Wait(ctx, target, rollout.Options{Timeout: rollout.None, OnProgress: show})
	})
	return func() {
		cancel()
		following.Wait()
	}
}
