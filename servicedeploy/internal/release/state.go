// Package release takes one workload from what runs to what the program asks for, and back if that fails. It knows
// nothing of Pulumi.
//
// [Next] is a pure function from a [State] to the next [Action], and a [Loop] carries the actions out. A plain gate is a
// release for which no optional action is due. A run starts from what the cluster shows, so it also recovers from an
// update that was killed.
package release

// Moment is how far the program that writes the objects has come. It only advances.
type Moment int

// The moments.
const (
	// BeforeWrite says that the workload is about to be written.
	BeforeWrite Moment = iota
	// Written says that it has been, or needs no write.
	Written
	// Wanted says that an object which leads callers to the pods is about to change.
	Wanted
	// Demanded says that a Service is about to leave another workload's pods for these.
	Demanded
	// Finished says that every object has been written.
	Finished
)

// Asked is what the program asks for.
type Asked struct {
	// Safe is set by checks, a canary, a soak or a rollback.
	Safe, Canary, Rollback bool
}

// Facts are what the cluster and its record show.
type Facts struct {
	// Creates says that there is no workload yet, and Asleep that the release asks for no pod.
	Creates, Asleep bool
	// NewPods says that the release has other pods than the workload has been given.
	NewPods bool
	// Serving says that the workload has a ready pod, Mixed that it has pods of an earlier template.
	Serving, Mixed bool
	// TakenBack says that the workload is not what was last written, as after a rollback.
	TakenBack bool
	// Follows says that the release cannot have its pods run as the program's write will, ahead of that.
	Follows bool
	// MustPull says that a bad image would stop a pod that serves, or go unnoticed.
	MustPull bool
	// Writers says that a workload which this one replaces has its volume. Multiplies says that the new count would give
	// the volume of its own old pod a second writer.
	Writers, Multiplies bool
	// Mounts says that the live workload has that volume too, and Started that it has run a container with it.
	Mounts, Started bool
	// Passed says that there is a release to go back to.
	Passed bool
	// Leftovers says that a canary or a Job of a release exists, or that Weighted is set: a route leads to a canary.
	Leftovers, Weighted bool
	// PortsMove says that a pod which serves has other ports than the release, and Bridged that a Service is amended.
	PortsMove, Bridged bool
	// Turned says that a switch which failed has left one of its Services with another workload.
	Turned bool
	// AccessOnTrial says that no release has passed with the program's Role or NetworkPolicy, and AccessRestored that the
	// earlier rules are in force.
	AccessOnTrial, AccessRestored bool
}

// State is all that decides what a release does next.
type State struct {
	Asked
	Moment Moment
	// Writes says that this update writes the workload, and Stale that the last one did not pass with this program.
	Writes, Stale bool
	// CanLead says that the release can tell what that write will be, and so make it first.
	CanLead bool
	// Pinned says that a person has rolled back from this release, and Recalled that its group is taking it back.
	Pinned, Recalled bool

	// Facts are read once, and again after each action that follows a failure.
	Facts
	Observed bool

	// tried has a bit for each action that has run, whatever came of it.
	tried uint32
	// FailedAt is the action that failed the release, or None. Evidence says that the release itself was at fault.
	FailedAt Action
	Evidence bool
	// Aborted says that it failed because a person has stopped it. That asks for a rollback, whatever the program does.
	Aborted bool
}

// Did reports whether the action has run.
func (s State) Did(action Action) bool { return s.tried&(1<<action) != 0 }

// After returns the state that follows an action, but for the facts of Observe.
func (s State) After(action Action, failed, evidence bool) State {
	s.tried |= 1 << action
	if action == Roll && s.Moment == Finished {
		s.tried |= 1 << Route // The one wait covers both.
	}
	if failed && s.FailedAt == None {
		s.FailedAt, s.Evidence, s.Observed = action, evidence, false
	} else if action == Begin && s.mayLead() && !s.Serving {
		s.Observed = false // Only now is it known whether a release has passed.
	} else {
		s.Observed = action == Observe || s.FailedAt == None
	}
	return s
}

// Recall returns the state of a release that must go back because another has failed.
func (s State) Recall() State {
	if s.changed() {
		s.FailedAt = Check
	} else {
		s.FailedAt = Write
	}
	s.tried &= 1<<MoveBack - 1
	s.Recalled, s.Evidence, s.Observed = true, true, false
	return s
}

// changed reports whether this update has given the workload the program's release.
func (s State) changed() bool { return s.Did(Apply) || s.Writes && s.Moment >= Written }

func (s State) guarded() bool { return s.Canary || s.Rollback }

// protects reports whether callers have pods that the release has yet to prove itself against.
func (s State) protects() bool {
	return s.Writers || s.TakenBack || s.Serving && (s.NewPods || s.Mixed || s.Safe)
}

// releasing is false in an update that only tidies up.
func (s State) releasing() bool {
	return s.Writes || s.Stale || s.TakenBack || s.Did(Roll) || s.judgesNow()
}

// leads reports whether the release rolls out and is judged ahead of the program's write. After the failure of any other
// resource nothing more would start, so only this way is a rollback certain.
func (s State) leads() bool { return s.mayLead() && (s.Serving || s.Passed) }

func (s State) mayLead() bool {
	return s.Writes && s.CanLead && !s.Follows && s.Rollback && s.replaces()
}

// judgesNow reports whether the release is judged before every object is written.
func (s State) judgesNow() bool {
	return s.leads() || s.Moment == Demanded || s.Moment == Wanted && s.protects()
}

// replaces reports whether other pods are still to be rolled out.
func (s State) replaces() bool { return s.NewPods && !s.Asleep }

// unwritten reports whether the release failed before it changed the workload.
func (s State) unwritten() bool { return s.FailedAt <= Apply && (s.Writes || s.TakenBack) }

// blamed reports whether the pods that were rolled out have failed.
func (s State) blamed() bool { return s.Evidence && (s.FailedAt == Roll || s.FailedAt == Check) }

// handsBack reports whether the workload that was stopped for this one gets its volume again.
func (s State) handsBack() bool {
	return s.Did(StopWriters) && (s.blamed() || s.unwritten()) && (!s.Mounts || !s.Passed && (!s.Started || s.blamed() && s.Rollback))
}

func (s State) rollsBack() bool {
	return s.blamed() && (s.Rollback || s.Aborted && s.Passed) && (!s.Asleep || s.Recalled) && (s.Passed || !s.Did(StopWriters))
}
