package release

import (
	"context"
	"reflect"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

func (a *actor) stop(ctx context.Context, workloads ...*workload.Workload) error {
	options, err := a.options(ctx)
	for _, w := range workloads {
		if err == nil {
			err = w.Stop(ctx, a.Session, workload.TimeToGo(options))
		}
	}
	return err
}

// stopWriters first makes sure that the workload would be accepted, since little time is left after a write that is not.
func (a *actor) stopWriters(ctx context.Context) error {
	var err error
	if a.write.Sent != nil && a.write.Creates() {
		_, err = a.rehearse(ctx, stored.ReleaseManager)
	} else if a.live != nil && a.write.Manager() != "" {
		_, err = a.changesToSpec(ctx)
	}
	if err != nil {
		return err
	}
	return a.stop(ctx, a.writers...)
}

// rehearse returns the workload as the program's write would leave it.
func (a *actor) rehearse(ctx context.Context, manager string) (session.Tree, error) {
	tree, err := session.Alike[session.Tree](a.Session, &a.next.Object).DryRun(true).Apply(ctx, a.next.Name, a.write.Sent, manager, true)
	if err != nil {
		return nil, err
	}
	return *tree, nil
}

func (a *actor) apply(ctx context.Context) (err error) {
	var tree session.Tree
	fields, annotations := session.Fields{}, a.next.Annotations
	if a.write.Sent != nil {
		if fields, err = a.changesToSpec(ctx); err == nil {
			tree, err = session.Amend(ctx, a.Session, &a.live.Object, fields)
		}
	} else {
		if a.next.KeepsRunning() {
			fields = a.next.Settings()
			fields[session.TemplatePath] = a.live.KeepingRestart(a.next.PodTree())
		}
		tree, err = session.PutBack(ctx, a.Session, &a.next.Object, fields)
	}
	if err != nil {
		return err
	}
	a.next, err = workload.From(tree)
	a.next.Annotations = annotations // The program's say who has the count and who waits.
	return err
}

// changesToSpec returns the fields of the spec that the program's write would change.
func (a *actor) changesToSpec(ctx context.Context) (session.Fields, error) {
	if err := session.GiveFields(ctx, a.Session, &a.live.Object, a.write.Manager()); err != nil {
		return nil, err
	}
	written, err := a.rehearse(ctx, a.write.Manager())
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
		fields[workload.ReplicasPath] = *a.next.Spec.Replicas
	}
	return fields, err
}
