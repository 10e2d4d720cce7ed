package plan

import (
	"maps"
	"slices"
	"strings"
)

// Scope describes the services on which a builder call has an effect.
type Scope string

// The scopes. Their text goes into the warning.
const (
	ForDeployment  = Scope(Deployment)
	ForStatefulSet = Scope(StatefulSet)
	ForDaemonSet   = Scope(DaemonSet)
	ForJob         = Scope(Job)
	ForCronJob     = Scope(CronJob)

	ForJobs       Scope = "Job or CronJob"
	ForRunning    Scope = "Deployment, StatefulSet or DaemonSet"
	ForReplicas   Scope = "Deployment or StatefulSet"
	ForServices   Scope = "Deployment, StatefulSet or DaemonSet without AsWorker"
	ForFixedCount Scope = "Deployment or StatefulSet without WithExternalScaling or the MinReplicas of WithAutoscaling"
)

// ScopedCall is a builder call that has an effect only in its Scope.
type ScopedCall struct {
	Call  string
	Scope Scope
}

func (r *renderer) inScope(scope Scope) bool {
	switch scope {
	case ForJobs:
		return !r.serves()
	case ForRunning:
		return r.serves()
	case ForReplicas:
		return r.kind == Deployment || r.kind == StatefulSet
	case ForServices:
		return r.serves() && !r.def.Network.Worker
	case ForFixedCount:
		autoscaling := Attached[Autoscaling](r.def)
		return r.inScope(ForReplicas) && !r.def.Scaling.External && (autoscaling == nil || autoscaling.MinReplicas == 0)
	default:
		return scope == Scope(r.kind)
	}
}

// warnOfIdleCalls gives one warning for each scope that the service is outside of.
func (r *renderer) warnOfIdleCalls() {
	idle := map[Scope][]string{}
	for _, each := range r.def.Scoped {
		if !r.inScope(each.Scope) && !slices.Contains(idle[each.Scope], each.Call) {
			idle[each.Scope] = append(idle[each.Scope], each.Call)
		}
	}
	for _, scope := range slices.Sorted(maps.Keys(idle)) {
		r.warnf("%s: no effect here, only on a %s; remove each such call, or move it into shared defaults for With",
			strings.Join(idle[scope], ", "), scope)
	}
}
