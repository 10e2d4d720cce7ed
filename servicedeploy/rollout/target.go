package rollout

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// Kind is the kind of a workload.
type Kind string

// The workloads that have verdicts.
const (
	KindDeployment  Kind = "Deployment"
	KindStatefulSet Kind = "StatefulSet"
	KindDaemonSet   Kind = "DaemonSet"
	KindJob         Kind = "Job"
)

// kinds says what to watch for each kind. Package verdict says how to judge it.
var kinds = map[Kind]struct {
	resource cluster.Watchable
	// revisions holds its revisions, if a verdict needs them.
	revisions cluster.Watchable
	scalable  bool
}{
	KindDeployment:  {cluster.Deployments, cluster.ReplicaSets, true},
	KindStatefulSet: {cluster.StatefulSets, nil, true},
	KindDaemonSet:   {cluster.DaemonSets, cluster.ControllerRevisions, false},
	KindJob:         {cluster.Jobs, nil, false},
}

// Target identifies one rollout of one workload.
type Target struct {
	// Kind, Namespace and Name are required.
	Kind      Kind
	Namespace string
	Name      string

	// UID, when set, fails the wait on another object of the same name: one in
	// another cluster, or one that was recreated. The default is the UID first seen.
	UID types.UID

	// Generation, when set, is the oldest metadata.generation that is judged.
	Generation int64

	// Template is the pod template that was applied at Generation, with the
	// server's defaults. A later generation with another template fails as
	// [ReasonSuperseded]; scaling and `kubectl rollout restart` do not.
	// The default is the template first seen.
	Template *corev1.PodTemplateSpec

	// MinReplicas is an autoscaler's minimum. A Deployment or StatefulSet is
	// not ready until it has been scaled to at least that, unless it is at zero.
	MinReplicas int32

	// UntilPodsGone makes a workload at zero replicas ready only once its pods
	// are gone. By default, pods that are terminating do not count.
	UntilPodsGone bool

	// Services names Services in the Namespace. The wait then also lasts until
	// they route to the ready pods, so that a call made right after it is not
	// refused. It does not apply to a Job, or to [Judge].
	Services []string
}

func (t Target) validate() error {
	kind, known := kinds[t.Kind]
	badName := validation.IsDNS1123Subdomain(t.Name)
	errs := []error{
		invalid.If(!known, "set Target.Kind to Deployment, StatefulSet, DaemonSet or Job, not %q; "+
			"WaitForCondition takes other kinds", t.Kind),
		invalid.If(known && !kind.scalable && t.MinReplicas > 0, "a %s has no replica count: leave Target.MinReplicas at zero", t.Kind),
		invalid.If(len(validation.IsDNS1123Label(t.Namespace)) > 0,
			"set Target.Namespace to the name of the workload's namespace, not %q", t.Namespace),
		invalid.If(len(badName) > 0, "set Target.Name to the workload's name, not %q: %s", t.Name, strings.Join(badName, "; ")),
		invalid.If(t.Generation < 0, "set Target.Generation to zero or more, not %d", t.Generation),
		invalid.If(t.MinReplicas < 0, "set Target.MinReplicas to zero or more, not %d", t.MinReplicas),
	}
	for _, name := range t.Services {
		errs = append(errs,
			invalid.If(len(validation.IsDNS1123Label(name)) > 0, "set each of Target.Services to the name of a Service, not %q", name))
	}
	return errors.Join(errs...)
}

func (t Target) newJudge(limits waitopts.Limits, waiting bool) *verdict.Judge {
	return verdict.NewJudge(verdict.Target{
		UID: t.UID, Generation: t.Generation, Template: t.Template,
		MinReplicas: t.MinReplicas, UntilPodsGone: t.UntilPodsGone, Waiting: waiting,
	}, limits)
}
