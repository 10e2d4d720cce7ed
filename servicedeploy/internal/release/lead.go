package release

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// This file makes the change that the program's write is about to make, so that it can be judged before that.

func annotated(tree session.Tree, key string) bool {
	annotations, _ := session.Field(tree, "/metadata/annotations").(session.Tree)
	return annotations[key] != nil
}

// dropsScaler reports whether the write ends autoscaling. The autoscaler is pinned only after that, and keeps the count until then.
func (a *actor) dropsScaler() bool {
	return annotated(a.write.SentBefore, stored.AutoscaledAnnotation) && !annotated(a.write.Sent, stored.AutoscaledAnnotation)
}

// asSent returns the workload as the provider will send it. A field that it ignores has the live value.
func (a *actor) asSent() session.Tree {
	sent := runtime.DeepCopyJSON(a.write.Sent)
	for _, path := range a.Ignored {
		if value, found, _ := unstructured.NestedFieldCopy(a.live.Tree, path...); found {
			_ = unstructured.SetNestedField(sent, value, path...) // The provider reports it.
		}
	}
	return sent
}

// mustFollow reports whether a lead would start no pod, or lose what a client-side apply keeps.
func (a *actor) mustFollow() bool {
	count, _ := session.Field(a.asSent(), workload.ReplicasPath).(float64)
	return a.live.Empty() && (count == 0 || a.dropsScaler()) || a.write.Manager() == "" && a.live.PodHasOtherAuthors()
}

func (a *actor) lead(ctx context.Context, s State) (session.Tree, error) {
	fields, err := a.changesToSpec(ctx)
	if a.dropsScaler() && !s.Did(StopSelf) {
		delete(fields, workload.ReplicasPath)
	}
	// The update that adds the rollback may fail and be reverted. Pulumi then has nothing to write, and only a recall
	// would make it look.
	if err == nil && !annotated(a.write.SentBefore, stored.GuardedAnnotation) {
		a.leadRecall, err = a.recalled(ctx)
	}
	if err != nil {
		return nil, err
	}
	return session.Amend(ctx, a.Session, &a.live.Object, fields)
}

// dropLeadRecall is for after the write, or the next update would release the workload again for nothing.
func (a *actor) dropLeadRecall(ctx context.Context) error {
	if a.leadRecall == 0 {
		return nil
	}
	return a.edit(ctx, func(h *stored.History) error {
		if h.Recalls == a.leadRecall {
			h.Recalls--
		}
		return nil
	})
}

// changesToSpec returns the fields of the spec that the program's write would change.
func (a *actor) changesToSpec(ctx context.Context) (session.Fields, error) {
	sent := a.asSent()
	if a.write.Manager() == "" {
		next, err := workload.From(sent)
		return a.wholly(next), err
	} else if err := session.GiveFields(ctx, a.Session, &a.live.Object, a.write.Manager()); err != nil {
		return nil, err
	}
	written, err := a.rehearse(ctx, sent, a.write.Manager())
	fields := session.Fields{}
	for _, tree := range []session.Tree{written, a.live.Tree} {
		spec, _ := tree["spec"].(session.Tree)
		for key := range spec {
			if path := "/spec/" + key; !reflect.DeepEqual(session.Field(written, path), session.Field(a.live.Tree, path)) {
				fields[path] = session.Field(written, path)
			}
		}
	}
	if delete(fields, workload.ReplicasPath); a.next.Spec.Replicas != nil {
		fields[workload.ReplicasPath] = session.Field(sent, workload.ReplicasPath)
	}
	return fields, err
}
