package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// recordPassed notes the workload's release as the one to go back to.
func (r *Safe) recordPassed(ctx context.Context, s Session, live *Workload) error {
	current, err := currentRevision(ctx, s, live)
	if err == nil && live.Kind == rollout.KindStatefulSet {
		var set *appsv1.StatefulSet
		// A release that stops at a partition has not passed until all pods run it.
		if set, err = cluster.StatefulSets.In(s.Cluster, live.Metadata.Namespace).Get(ctx, live.Metadata.Name); err == nil && partitionOf(set) > 0 {
			current.Name = set.Status.CurrentRevision
		}
	}
	if err != nil {
		return err
	}
	return r.writePassed(ctx, s, live, current.Name)
}

// recordServing is for the update that adds the rollback. The revision that most of the serving pods run stands in for one that passed.
func (r *Safe) recordServing(ctx context.Context, s Session, live *Workload) error {
	revisions, revisionsErr := revisionsOf(ctx, s, live)
	pods, podsErr := servingPods(ctx, s, live.Metadata.Namespace, live.Spec.Selector.MatchLabels)
	if err := errors.Join(revisionsErr, podsErr); err != nil {
		return err
	}
	serving := func(of revision) int {
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !of.made(&pod) }))
	}
	name := ""
	if revisions = slices.DeleteFunc(revisions, func(each revision) bool { return serving(each) == 0 }); len(revisions) > 0 {
		name = slices.MaxFunc(revisions, func(a, b revision) int {
			return cmp.Or(cmp.Compare(serving(a), serving(b)), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
		}).Name
	}
	return r.writePassed(ctx, s, live, name)
}

func (r *Safe) writePassed(ctx context.Context, s Session, live *Workload, revision string) error {
	record, err := r.findRecord(ctx)
	if err != nil {
		return err
	}
	services, err := servicesOf(ctx, s, live)
	if err != nil {
		return err
	}
	passed := stored.Passed{Workload: live.Metadata.UID, Revision: revision, Ports: map[string][]corev1.ServicePort{}}
	for _, service := range services {
		passed.Ports[service.Name] = withoutNodePorts(service.Spec.Ports)
	}
	text, err := json.Marshal(passed)
	if err == nil {
		patch := Tree{"metadata": Tree{"annotations": Tree{stored.PassedAnnotation: string(text)}}}
		_, err = cluster.ConfigMaps.In(s.Cluster, record.Namespace).Patch(ctx, record.Name, types.MergePatchType, patch, stored.ReleaseManager)
	}
	if err != nil {
		return fmt.Errorf("the release to roll back to cannot be recorded: %w; if the ConfigMap %s was deleted, run `pulumi up --refresh`", err, record.Name)
	}
	return nil
}

// withoutNodePorts leaves out what the API server keeps by itself, and would refuse after a change of type.
func withoutNodePorts(ports []corev1.ServicePort) []corev1.ServicePort {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].NodePort = 0
	}
	return ports
}

// readPassed has no Revision if no release of this workload has passed.
func (r *Safe) readPassed(ctx context.Context, s Session, workload types.UID) (passed stored.Passed, err error) {
	record, err := r.findRecord(ctx)
	if err != nil {
		return passed, err
	}
	live, err := cluster.ConfigMaps.In(s.Cluster, record.Namespace).Get(ctx, record.Name)
	if err != nil {
		return passed, err
	}
	if err := json.Unmarshal([]byte(cmp.Or(live.Annotations[stored.PassedAnnotation], "{}")), &passed); err != nil {
		return stored.Passed{}, fmt.Errorf("the annotation %s of the ConfigMap %s was edited: %w", stored.PassedAnnotation, record.Name, err)
	}
	if passed.Workload != workload {
		return stored.Passed{}, nil
	}
	return passed, nil
}
