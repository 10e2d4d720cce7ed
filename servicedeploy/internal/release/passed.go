package release

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/cluster"
)

// recordPassed notes the Deployment's release as the one to go back to.
func (r *Safe) recordPassed(ctx context.Context, s Session, live *appsv1.Deployment) error {
	current, err := currentReplicaSet(ctx, s, live)
	if err != nil {
		return err
	}
	return r.writePassed(ctx, s, live, current.Name)
}

// recordServing is for the update that adds the rollback. The revision that most of the serving pods run stands in for one that passed.
func (r *Safe) recordServing(ctx context.Context, s Session, live *appsv1.Deployment) error {
	sets, err := replicaSetsOf(ctx, s, live)
	if err != nil {
		return err
	}
	name := ""
	if sets = slices.DeleteFunc(sets, func(set appsv1.ReplicaSet) bool { return set.Status.AvailableReplicas == 0 }); len(sets) > 0 {
		name = slices.MaxFunc(sets, func(a, b appsv1.ReplicaSet) int {
			return cmp.Or(cmp.Compare(a.Status.AvailableReplicas, b.Status.AvailableReplicas), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
		}).Name
	}
	return r.writePassed(ctx, s, live, name)
}

func (r *Safe) writePassed(ctx context.Context, s Session, live *appsv1.Deployment, replicaSet string) error {
	record, err := r.findRecord(ctx)
	if err != nil {
		return err
	}
	services, err := servicesOf(ctx, s, live)
	if err != nil {
		return err
	}
	passed := stored.Passed{Workload: live.UID, Revision: replicaSet, Ports: map[string][]corev1.ServicePort{}}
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

// readPassed has no Revision if no release of this Deployment has passed.
func (r *Safe) readPassed(ctx context.Context, s Session, deployment types.UID) (passed stored.Passed, err error) {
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
	if passed.Workload != deployment {
		return stored.Passed{}, nil
	}
	return passed, nil
}
