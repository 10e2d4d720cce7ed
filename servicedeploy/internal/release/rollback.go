package release

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// notTheRelease are the ends of a wait that say nothing about the new pods.
var notTheRelease = []rollout.Reason{
	"", rollout.ReasonCanceled, rollout.ReasonSuperseded, rollout.ReasonPaused, rollout.ReasonNotFound, rollout.ReasonAccessDenied, rollout.ReasonAPIError,
}

// rollBack returns the verdict, followed by how the rollback went.
func (r *Safe) rollBack(ctx context.Context, s Session, w *Workload, verdict error) error {
	if !errors.As(verdict, new(*check.Error)) && slices.Contains(notTheRelease, reasonOf(verdict)) {
		return verdict
	}
	began := time.Now()
	way, err := r.findWayBack(ctx, s, w)
	if errors.As(err, new(refusal)) {
		return fmt.Errorf("%w\nNothing was rolled back: %w", verdict, err)
	}
	if err == nil {
		s.Progress("rolling back")
		r.CountRollback()
		err = r.goBack(ctx, s, way)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe rollback failed too: %w", verdict, err)
	}
	return fmt.Errorf("%w\nRolled back to the last release that passed, which was serving after %s. The next `pulumi up` tries the program's release again",
		withoutCommand(verdict), time.Since(began).Round(100*time.Millisecond))
}

// wayBack is what a rollback writes.
type wayBack struct {
	live     *Workload
	template Tree
	// ports are by the name of each Service that must change.
	ports map[string][]corev1.ServicePort
}

// findWayBack returns a refusal if there is none.
func (r *Safe) findWayBack(ctx context.Context, s Session, w *Workload) (way wayBack, err error) {
	passed, err := r.readPassed(ctx, s, w.Metadata.UID)
	if err != nil {
		return way, err
	} else if passed.Revision == "" {
		return way, refusef("no release of this %s has passed yet", w.Kind)
	}
	if way.live, err = w.live(ctx, s); err != nil {
		return way, err
	}
	revisions, err := revisionsOf(ctx, s, way.live)
	i := slices.IndexFunc(revisions, func(each revision) bool { return each.Name == passed.Revision })
	if err != nil {
		return way, err
	} else if i < 0 {
		return way, refusef("the revision %s of the last release that passed is gone; keep the %s's revisionHistoryLimit above zero", passed.Revision, w.Kind)
	}
	way.template = revisions[i].template

	services, err := servicesOf(ctx, s, way.live)
	way.ports = map[string][]corev1.ServicePort{}
	for _, service := range services {
		now, before := withoutNodePorts(service.Spec.Ports), passed.Ports[service.Name]
		if slices.Contains(r.wait.Services, service.Name) && before != nil && !reflect.DeepEqual(now, before) {
			way.ports[service.Name] = portsForOldPods(before, now)
		}
	}
	if err == nil && len(way.ports) == 0 && revisions[i].current {
		return way, refusef("these are the pods of the last release that passed")
	}
	return way, err
}

// portsForOldPods returns the ports from before. One that has since moved to another number is kept there
// too, because a route may have moved with it.
func portsForOldPods(before, now []corev1.ServicePort) []corev1.ServicePort {
	ports := slices.Clone(before)
	for _, port := range now {
		i := slices.IndexFunc(before, func(old corev1.ServicePort) bool { return old.Name == port.Name })
		if i >= 0 && port.Name != "" && !slices.ContainsFunc(before, func(old corev1.ServicePort) bool { return old.Port == port.Port }) {
			moved := before[i]
			moved.Name, moved.Port = fmt.Sprintf("%s-%d", port.Name, port.Port), port.Port
			ports = append(ports, moved)
		}
	}
	return ports
}

func (r *Safe) goBack(ctx context.Context, s Session, way wayBack) error {
	live := way.live
	changes := []Tree{sameAs(&live.Metadata), set(rolledBackPath, "true"), set("/spec/template", way.template)}
	if r.Soak > 0 {
		// The old pods have soaked before, and the bad ones would serve meanwhile.
		changes = append(changes, set("/spec/minReadySeconds", 0))
	}
	// The writes are not cut short, so that an interrupt leaves no half of a rollback.
	restored, err := rewrite[Workload](context.WithoutCancel(ctx), s, resources[live.Kind].workloads, live.Metadata.Namespace, live.Metadata.Name, changes...)
	for name, ports := range way.ports {
		if err == nil {
			_, err = rewrite[Object](context.WithoutCancel(ctx), s, cluster.Services, live.Metadata.Namespace, name, set(rolledBackPath, "true"), set("/spec/ports", ports))
		}
	}
	if err != nil {
		return err
	}
	wait := r.wait
	wait.Options.Soak, wait.Options.Timeout = 0, max(wait.Options.Timeout, waitopts.DefaultTimeout)
	wait.Options.Mask = slices.Concat(wait.Options.Mask, droppedLiterals(&restored.Spec.Template.Spec, &live.Spec.Template.Spec))
	restored.Kind = live.Kind
	return wait.Wait(ctx, s, restored)
}

// putBack ends a rollback that the stack does not know of, as when its update was killed. Pulumi has then seen no reason to write.
func (r *Safe) putBack(ctx context.Context, s Session, w *Workload) error {
	unmark := Tree{"op": "remove", "path": rolledBackPath}
	isRolledBack := func(resource cluster.Watchable, applied *metav1.ObjectMeta) (bool, error) {
		live, err := cluster.Resource[Object](resource.GVR()).In(s.Cluster, applied.Namespace).Get(ctx, applied.Name)
		if apierrors.IsNotFound(err) {
			return false, nil // The wait says so.
		}
		// After a refresh the stack has the rollback itself, and Pulumi writes the object unless --target leaves it out.
		return err == nil && live.UID == applied.UID && live.Annotations[stored.RolledBackAnnotation] != "" && applied.Annotations[stored.RolledBackAnnotation] == "", err
	}
	due, err := isRolledBack(resources[w.Kind].workloads, &w.Metadata)
	if due {
		var written *Object
		written, err = rewrite[Object](ctx, s, resources[w.Kind].workloads, w.Metadata.Namespace, w.Metadata.Name,
			sameAs(&w.Metadata), unmark, set("/spec/template", w.Spec.Template), set("/spec/minReadySeconds", w.Spec.MinReadySeconds))
		if err == nil {
			w.Metadata.Generation = written.Generation
		}
	}
	if service := r.AppliedService; err == nil && service != nil {
		if due, err = isRolledBack(cluster.Services, &service.ObjectMeta); due {
			_, err = rewrite[Object](ctx, s, cluster.Services, service.Namespace, service.Name, unmark, set("/spec/ports", service.Spec.Ports))
		}
	}
	return err
}

var rolledBackPath = "/metadata/annotations/" + strings.ReplaceAll(stored.RolledBackAnnotation, "/", "~1")

// set and sameAs are operations of a JSON patch.
func set(path string, value any) Tree { return Tree{"op": "add", "path": path, "value": value} }

func sameAs(object metav1.Object) Tree {
	return Tree{"op": "test", "path": "/metadata/uid", "value": object.GetUID()}
}

// rewrite changes an object that Pulumi manages, and gives the fields to Pulumi's own manager. Its next write then leaves none behind.
func rewrite[T any](ctx context.Context, s Session, resource cluster.Watchable, namespace, name string, changes ...Tree) (*T, error) {
	written, err := cluster.Resource[Tree](resource.GVR()).In(s.Cluster, namespace).Patch(ctx, name, types.JSONPatchType, changes, creator)
	if err != nil {
		return nil, err
	}
	object, err := decode[Object](*written)
	if err != nil {
		return nil, err
	}
	for _, entry := range object.ManagedFields {
		fields, _ := json.Marshal(entry.FieldsV1) // It was decoded from JSON.
		if entry.Operation == metav1.ManagedFieldsOperationApply && bytes.Contains(fields, []byte(`"f:`+stored.RollbacksAnnotation+`"`)) {
			(*written)["__fieldManager"] = entry.Manager
		}
	}
	if err := GiveFields(ctx, s, Write{Stored: *written}); err != nil {
		return nil, err
	}
	return decode[T](*written)
}

// droppedLiterals returns the arguments and values that only the old pod has. The program no longer says which of them are secret.
func droppedLiterals(old, next *corev1.PodSpec) []string {
	literals := func(spec *corev1.PodSpec) (all []string) {
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			all = slices.Concat(all, container.Command, container.Args)
			for _, variable := range container.Env {
				all = append(all, variable.Value)
			}
		}
		return all
	}
	kept := literals(next)
	return slices.DeleteFunc(literals(old), func(text string) bool { return slices.Contains(kept, text) })
}
