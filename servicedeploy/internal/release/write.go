package release

import (
	"context"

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
		_, err = a.rehearse(ctx, a.write.Sent, stored.ReleaseManager)
	} else if a.live != nil && a.write.Manager() != "" {
		_, err = a.changesToSpec(ctx)
	}
	if err != nil {
		return err
	}
	return a.stop(ctx, a.writers...)
}

// rehearse returns the workload as a server-side apply of sent would leave it.
func (a *actor) rehearse(ctx context.Context, sent session.Tree, manager string) (session.Tree, error) {
	tree, err := session.Alike[session.Tree](a.Session, &a.next.Object).DryRun(true).Apply(ctx, a.next.Name, sent, manager, true)
	if err != nil {
		return nil, err
	}
	return *tree, nil
}

func (a *actor) apply(ctx context.Context, s State) (err error) {
	var tree session.Tree
	if a.write.Sent != nil {
		tree, err = a.lead(ctx, s)
	} else {
		tree, err = session.PutBack(ctx, a.Session, &a.next.Object, a.wholly(a.next))
	}
	if err != nil {
		return err
	}
	given := a.next
	a.next, err = workload.From(tree)
	a.next.Annotations = given.Annotations // The program's say who has the count and who waits.
	if a.dropsScaler() {
		a.next.Spec.Replicas = given.Spec.Replicas
	}
	return err
}

// wholly returns the fields that give the live workload the pod and the settings of w, with nothing left of its own.
func (a *actor) wholly(w *workload.Workload) session.Fields {
	if !w.KeepsRunning() {
		return nil
	}
	fields := w.Settings()
	fields[session.TemplatePath] = a.live.KeepingRestart(w.PodTree())
	return fields
}
