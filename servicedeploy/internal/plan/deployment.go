package plan

import (
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// progressDeadline is the default of a Deployment's progressDeadlineSeconds.
const progressDeadline = 10 * time.Minute

// Scaling is how many pods run, and how they are replaced.
type Scaling struct {
	Replicas *int
	Strategy *Strategy
}

// Strategy is Recreate, or else a rolling update.
type Strategy struct {
	Recreate                 bool
	MaxSurge, MaxUnavailable int
}

func renderDeployment(r *renderer) runtime.Object {
	awake := r.scale()
	deployment := &appsv1.Deployment{
		ObjectMeta: r.ownMetadata(r.workloadAnnotations()),
		Spec:       pod.DeploymentSpec(r.def.Name(), r.Template, awake.Least, r.Apps),
	}
	deployment.Labels[stored.AppLabel] = r.def.Name()
	deployment.Labels[stored.MonopodLabel] = "false"
	deployment.Spec.Replicas = r.replicas(&deployment.ObjectMeta, awake)
	if timeout := r.def.Workload.Timeout; timeout > progressDeadline {
		deployment.Spec.ProgressDeadlineSeconds = new(int32(min(math.Ceil(timeout.Seconds()), math.MaxInt32)))
	}
	r.setStrategy(&deployment.Spec, awake.Most)
	r.addSafety(&deployment.Spec, awake.Most)
	return deployment
}

func (r *renderer) setStrategy(spec *appsv1.DeploymentSpec, mostReplicas int32) {
	strategy := r.def.Scaling.Strategy
	rolling := strategy != nil && !strategy.Recreate
	if rolling {
		const call = "WithRollingUpdate"
		surge, unavailable := pod.Count(&r.problems, call, strategy.MaxSurge, 0), pod.Count(&r.problems, call, strategy.MaxUnavailable, 0)
		if strategy.MaxSurge == 0 && strategy.MaxUnavailable == 0 {
			r.problems.Addf(call, "with no surge and none unavailable, no pod could ever be replaced; raise one of them")
		}
		spec.Strategy = pod.RollingUpdate(surge, unavailable)
	}
	if storage := r.def.singleWriter(); storage != nil {
		if mostReplicas > 1 {
			r.problems.Addf("WithStorage", "volume %q is %s, and the service may have %d replicas; run one replica, or use ReadWriteMany",
				storage.Name, storage.AccessMode, mostReplicas)
		}
		if rolling {
			r.warnf("WithRollingUpdate is ignored, because volume %q has a single writer", storage.Name)
		}
	}
	if r.def.Recreates() {
		spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	spec.Strategy.Type = unknownInAdoption(r, spec.Strategy.Type)
}

// Recreates reports whether the old pods must stop before new ones start.
func (d *Definition) Recreates() bool {
	return d.singleWriter() != nil || d.Scaling.Strategy != nil && d.Scaling.Strategy.Recreate
}
