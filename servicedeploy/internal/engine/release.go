package engine

import (
	"cmp"
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// releaser joins the release of one workload to Pulumi, as the release's Program. Hooks call it while the program still
// registers other resources, so it has copies of what it needs.
type releaser struct {
	*release.Release
	// owner may be nil, and access empty.
	owner  pulumi.CustomResource
	access map[pulumi.CustomResource]*write
	// wait lacks its masks and its Services.
	wait  workload.Rollout
	masks masks
	// awaitNeeds, if set, waits for the conditions of the objects that the pods need.
	awaitNeeds func(context.Context, session.Session) error
	origin     func(context.Context) (release.Origin, error)
	// recall is nil for a workload of the user's own.
	recall func() (recall, error)

	// resource and services are set before anything is registered that depends on the workload.
	resource pulumi.CustomResource
	services pulumi.StringArray
	// entrances are its Ingresses and routes. They are set before its marker is registered.
	entrances []pulumi.CustomResource
}

// around returns the steps of the workload's write with the release's. A canary that fails must leave the replica count
// alone too, so it comes before those of own.
func (r *releaser) around(own steps.Steps) steps.Steps {
	return steps.Steps{BeforeWrite: []steps.Step{r.Prepare}}.And(own).And(steps.Steps{AfterWrite: []steps.Step{r.Written}})
}

// gate is the wait of a marker that is stale.
func (r *releaser) gate(ctx context.Context, s session.Session) error {
	if err := r.Finish(ctx, s, true); err != nil || len(r.entrances) == 0 {
		return err
	} else if found, _ := r.recall(); found.count == 0 || found.pinned { // The marker reports an error.
		return nil
	}
	objects, err := objectsOf(ctx, r.entrances)
	if err != nil {
		return err
	}
	return r.Entrances.Reapply(ctx, s, objects)
}

// check is work on the workload as Pulumi has written it.
type check func(context.Context, session.Session, *workload.Workload) error

// gateAnd is the gate, followed by a check.
func (r *releaser) gateAnd(then check) func(context.Context, session.Session) error {
	return func(ctx context.Context, s session.Session) error {
		applied, err := r.Applied(ctx)
		if err = cmp.Or(err, r.gate(ctx, s)); err != nil || applied == nil {
			return err
		}
		return then(ctx, s, applied)
	}
}

func (r *releaser) Applied(ctx context.Context) (*workload.Workload, error) {
	tree, err := treeOf(ctx, r.resource, "Metadata", "Spec")
	if err != nil {
		return nil, err
	}
	return workload.From(tree)
}

func (r *releaser) HasSecrets() bool { return pulumi.IsSecret(outputOf(r.resource, "Spec")) }

func (r *releaser) Origin(ctx context.Context) (release.Origin, error) { return r.origin(ctx) }

func (r *releaser) Owner(ctx context.Context) (*session.Object, error) { return objectOf(ctx, r.owner) }

func (r *releaser) Access(ctx context.Context, onlyWritten bool) ([]*session.Object, error) {
	var resources []pulumi.CustomResource
	for resource, written := range r.access {
		if !onlyWritten || written.done.Load() {
			resources = append(resources, resource)
		}
	}
	return objectsOf(ctx, resources)
}

// objectsOf leaves out the resources that were never written.
func objectsOf(ctx context.Context, resources []pulumi.CustomResource) (objects []*session.Object, _ error) {
	for _, resource := range resources {
		if object, err := objectOf(ctx, resource); err != nil {
			return nil, err
		} else if object != nil {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func (r *releaser) Rollout(ctx context.Context, s session.Session, w *workload.Workload, routes bool) (workload.Rollout, error) {
	wait, err := r.masks.resolve(ctx, r.wait, w)
	switch {
	case err != nil:
	case routes:
		err = outputs.Await(ctx, r.services.ToStringArrayOutput(), &wait.Services)
	case r.awaitNeeds != nil:
		// The marker, which would wait for those, is still to come.
		wait.MinReplicas, err, r.awaitNeeds = 0, r.awaitNeeds(ctx, s), nil
	default:
		wait.MinReplicas = 0
	}
	return wait, err
}
