package rollout

import (
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// Snapshot is a workload and what surrounds it at one moment. It needs the Time, the Workload and its Pods, and also the
// ReplicaSets of a Deployment or the ControllerRevisions of a DaemonSet. [verdict.Snapshot] describes each field.
type Snapshot = verdict.Snapshot

// Verdict is the state of a rollout. One that is neither ready nor failed is in progress.
type Verdict struct {
	// Ready is true when the rollout, or the Job, has succeeded.
	Ready bool
	// Failed is true when it has failed. Problems[0] then says why.
	Failed bool
	// Status is a short summary, such as "1 of 3 pods ready".
	Status string
	// Problems lists what is wrong, worst first.
	Problems []Problem
}

// Problem is one thing that is wrong with a rollout.
type Problem struct {
	// Reason classifies the problem.
	Reason Reason
	// Message explains it.
	Message string
	// Pod and Container say where it is, when it is in one.
	Pod, Container string
	// ExitCode is set when the container exited.
	ExitCode *int32
	// Restarts is the container's restart count.
	Restarts int32
}

func problemOf(f verdict.Finding) Problem {
	return Problem{Reason(f.Reason), f.Message, f.PodName(), f.Container, f.ExitCode, f.Restarts}
}

// Judge gives the verdict on the last of a series of snapshots, oldest first.
// It does no I/O. One snapshot is enough; earlier ones tell how long a problem
// has lasted, and which restarts are new.
//
// A failed rollout is a verdict. The error means that the input cannot be judged.
// Messages never hold text that a container wrote, and are not masked.
func Judge(target Target, opts Options, history ...Snapshot) (Verdict, error) {
	if err := errors.Join(target.validate(), opts.Validate()); err != nil {
		return Verdict{}, fmt.Errorf("rollout: %w", err)
	}
	if len(history) == 0 {
		return Verdict{}, errors.New("rollout: pass Judge at least one Snapshot")
	}
	j := target.newJudge(opts.Limits(), false)
	var last verdict.Assessment
	for i, s := range history {
		if s.Time.IsZero() {
			return Verdict{}, fmt.Errorf("rollout: snapshot %d has no Time: set it to when the objects were read", i)
		}
		if s.Workload != nil && verdict.WorkloadOf(s.Workload).Kind != string(target.Kind) {
			return Verdict{}, fmt.Errorf("rollout: snapshot %d holds a %T: pass a pointer to a %s, or an untyped nil if there is none",
				i, s.Workload, target.Kind)
		}
		last = j.Observe(s)
	}
	v := Verdict{Ready: last.Ready, Failed: last.Failed, Status: last.Status}
	for _, f := range last.Findings {
		f.Message = redact.New(nil).Quote(verdict.Join(f.Message, f.Detail), maxMessage)
		v.Problems = append(v.Problems, problemOf(f))
	}
	return v, nil
}

// CurrentReplicaSet returns the ReplicaSet that the Deployment owns and that
// runs exactly its pod template, or nil if there is none yet.
func CurrentReplicaSet(deployment *appsv1.Deployment, replicaSets []appsv1.ReplicaSet) *appsv1.ReplicaSet {
	return verdict.CurrentReplicaSet(deployment, replicaSets)
}
