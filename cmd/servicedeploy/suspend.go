package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	client, err := suspend.NewClient(c.config)
	if err != nil {
		return err
	}
	act, status := client.Suspend, "suspended"
	if s.resumes {
		act, status = client.Resume, "resumed"
	}
	return forEach(cmd, s.output, objects, func(o object, r *result, shown *display) error {
		// Package suspend counts a missing workload as suspended. In a shell it is more likely a typing mistake.
		resource, _ := meta.UnsafeGuessKindToResource(o.kind)
		if _, err := persistently(cmd.Context(), func() (*metav1.PartialObjectMetadata, error) {
			return c.objects.Resource(resource).Namespace(o.namespace).Get(cmd.Context(), o.name, metav1.GetOptions{})
		}); err != nil {
			return err
		}
		options := s.options
		options.OnProgress = func(_ suspend.Workload, line string) { shown.progress(o.String(), line) }
		written, err := act(cmd.Context(), suspend.Workload{Kind: suspend.Kind(o.kind.Kind), Namespace: o.namespace, Name: o.name}, options)
		// A wait that fails leaves the write in place.
		if err == nil || written.Changed {
			r.Status, r.Changed, r.Replicas = status, &written.Changed, &written.Replicas
		}
		if written.Suspended {
			r.Status = "suspended" // A resume leaves a workload off that was off before the suspend.
		}
		return err
	})
}
