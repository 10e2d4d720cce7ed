package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/takeover"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// adoptableVersions has the kinds of a plan that can be taken over. A Job is not, since it has had its run.
var adoptableVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "CronJob": "batch/v1",
	"Service": "v1", "ServiceAccount": "v1", "PersistentVolumeClaim": "v1",
	"Ingress": "networking.k8s.io/v1", "NetworkPolicy": "networking.k8s.io/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
	"HorizontalPodAutoscaler": "autoscaling/v2", "PodDisruptionBudget": "policy/v1",
}

// fixedInAdoption has further fields whose change would make the provider delete an imported object first. An import may
// have more of them than the program gives, or none.
var fixedInAdoption = map[string][]string{
	"Service": {"spec.clusterIP"}, "RoleBinding": {"roleRef"}, "StatefulSet": {"spec.revisionHistoryLimit"},
}

// wanted describes the object for a takeover. Its Object is nil if there can be none.
func (c *component) wanted(object plan.Object) takeover.Wanted {
	kind, tree := plan.KindOf(object.Value), session.Tree{}
	version := adoptableVersions[kind]
	if custom, is := object.Value.(*plan.Custom); !is {
		tree = outputs.Tree(object.Value).(session.Tree)
	} else if version = ""; strings.Contains(custom.APIVersion, ".") && !strings.HasPrefix(custom.APIVersion, "rbac.") {
		version, tree["metadata"] = custom.APIVersion, outputs.Tree(custom.Metadata) // The others may have fixed fields.
	}
	if version == "" {
		return takeover.Wanted{}
	}
	tree["apiVersion"], tree["kind"] = version, kind
	return takeover.Wanted{Key: object.Key, Logical: c.plan.LogicalName + object.Suffix, Object: tree}
}

// findForeign looks for the live objects that the service takes over. It blocks.
func (c *component) findForeign() (found takeover.Found, _ error) {
	var all []takeover.Wanted
	for _, object := range c.plan.Objects {
		if wanted := c.wanted(object); wanted.Object != nil {
			all = append(all, wanted)
		}
	}
	var namespace string
	err := outputs.Await(c.ctx.Context(), c.plan.Outputs.Input(c.plan.Address.Namespace).ToStringOutput(), &namespace)
	if errors.Is(err, outputs.ErrUnknown) || c.plan.Workload == nil {
		return nil, nil // The namespace is yet to be made, or the service is in a monopod.
	} else if err != nil {
		return nil, err
	}
	err = c.onCluster(func(ctx context.Context, s session.Session) (err error) {
		found, err = takeover.Find(ctx, s, cmp.Or(namespace, s.Namespace), c.plan.Name, all)
		if err == nil {
			found.Announce(s)
		}
		return err
	})
	return found, err
}

// adoption returns the steps and the option with which an object is taken over, if it exists.
func (c *component) adoption(object plan.Object, own steps.Steps) (steps.Steps, pulumi.ResourceOption) {
	if c.takeover == nil {
		c.takeover = &takeover.Takeover{Found: sync.OnceValues(c.findForeign)}
	}
	fixed := fixedInAdoption[plan.KindOf(object.Value)]
	ignore := pulumi.IgnoreChanges(fixed)
	if c.ctx.RunningWithMocks() {
		return own, ignore
	}
	if object.Stage == plan.Running && c.plan.Workload.Lifecycle == plan.KeepsRunning {
		fixed = slices.Concat(fixed, fixedFields)
		if c.Waiter == stored.ByGate {
			drain := takeover.Drain{Takeover: c.takeover, Service: c.plan.Name, Wait: c.releaser.awaitPods}
			own = own.And(steps.Steps{BeforeWrite: []steps.Step{drain.Step}})
		}
	}
	// Every child waits for this, so a refusal comes before any change.
	id := outputs.Later(func() (any, error) {
		id, err := c.importID(object)
		if err != nil {
			return nil, fmt.Errorf("%s: AdoptExisting: %w", c.plan.Subject, err)
		}
		return id, nil
	})
	imports := pulumi.Import(id.ApplyT(func(id any) pulumi.ID { return pulumi.ID(id.(string)) }).(pulumi.IDOutput))
	return c.takeover.Around(own, fixed), pulumi.Composite(ignore, imports)
}

// importID is empty if there is nothing to import. It blocks.
func (c *component) importID(object plan.Object) (string, error) {
	found, err := c.takeover.Found()
	live := found[object.Key]
	if err != nil || live == nil || object.Retain { // A claim is a patch, which takes up what exists.
		return "", err
	}
	if object.Stage == plan.Running {
		if err := takeover.RefusePlainSecrets(live, podOf(object.Value), c.releaser.masks.known(c.ctx.Context())); err != nil {
			return "", err
		}
	}
	state, err := c.tracked(object)
	if err != nil {
		return "", err
	}
	return found.ID(object.Key, state)
}

// awaitPods judges pods ahead of the workload's write.
func (r *releaser) awaitPods(ctx context.Context, s session.Session, w *workload.Workload) error {
	wait, err := r.Rollout(ctx, s, w, false)
	if err != nil {
		return err
	}
	return wait.Wait(ctx, s, w)
}

// known returns the secret values of the pod, as far as a preview has them.
func (m masks) known(ctx context.Context) []string {
	values := m.inline(ctx, &workload.Workload{})
	for _, object := range m.config() {
		if object == nil {
			continue
		}
		for _, value := range object.Values {
			result, _ := internals.UnsafeAwaitOutput(ctx, value) // An error fails the Secret.
			if text, ok := result.Value.(string); ok {
				values = append(values, text)
			}
		}
	}
	return values
}

// LeaveHelm registers a marker that empties a Helm release before it is first written.
func LeaveHelm(ctx *pulumi.Context, namespace, release string, opts []pulumi.ResourceOption) error {
	g := newGuard(ctx, "leave-helm-"+namespace+"/"+release)
	_, err := g.markAlone(mark{
		identity: pulumi.String(release).ToStringOutput(),
		wait: func(ctx context.Context, s session.Session) error {
			return takeover.EmptyHelm(ctx, s, namespace, release)
		},
	}, opts)
	return err
}
