package release

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var names = strings.Fields(`- Observe Permit Begin Sweep GrantAccess Bridge TryCanary ConfirmImages Pull StopWriters StopSelf TurnBack Write
	Apply Roll Follow Check Record KeepAccess Route MoveBack RestoreAccess Resume RollBack HandBack SettlePorts RemoveCanary End`)

func (a Action) String() string { return names[a] }

// update is a row of the table. Its facts stay as they are, but for those after a failure.
type update struct {
	State
	moments []Moment
	fails   Action
	// trouble says that the failure is not the release's.
	trouble bool
	after   *Facts
}

// actions lists what runs, without Observe, and with a bar after each moment.
func (u update) actions() string {
	var ran []string
	s := u.State
	for _, moment := range u.moments {
		s.Moment = moment
		for _, action := Next(s); action != None; _, action = Next(s) {
			if s = s.After(action, action == u.fails, !u.trouble); action == u.fails && u.after != nil {
				s.Facts = *u.after
			}
			if action != Observe {
				ran = append(ran, action.String())
			}
		}
		if ran = append(ran, "|"); s.FailedAt != None {
			break
		}
	}
	return strings.TrimSuffix(strings.Join(ran, " "), " |")
}

func TestNext(t *testing.T) {
	written, routed, unwritten := []Moment{BeforeWrite, Written, Finished}, []Moment{BeforeWrite, Written, Wanted, Finished},
		[]Moment{Finished}
	rollback, both := Asked{Safe: true, Rollback: true}, Asked{Safe: true, Canary: true, Rollback: true}
	serving := Facts{Serving: true, NewPods: true, Passed: true}
	with := func(facts Facts, change func(*Facts)) Facts { change(&facts); return facts }
	writing := func(asked Asked, facts Facts) State {
		return State{Asked: asked, Facts: facts, Writes: true, CanLead: true}
	}
	replacing := Facts{Creates: true, Writers: true, MustPull: true}

	for name, row := range map[string]struct {
		update
		want string
	}{
		"a plain gate":  {update{State: writing(Asked{}, Facts{Serving: true, NewPods: true}), moments: written}, "Begin | | Roll Check Record"},
		"nothing to do": {update{moments: unwritten}, "|"},
		"a new port waits for the release": {
			update{State: writing(Asked{}, Facts{Serving: true, NewPods: true, PortsMove: true}), moments: routed},
			"Begin Bridge | | Roll Follow Check Record | SettlePorts Route",
		},
		"a Service that changes alone does not": {update{State: State{Facts: Facts{Serving: true}}, moments: []Moment{Wanted, Finished}}, "|"},
		"nor does one that leads to no pod": {
			update{State: writing(Asked{}, Facts{NewPods: true}), moments: routed}, "Begin | | | Roll Check Record",
		},
		"a release with a rollback is judged ahead of its write": {
			update{State: writing(both, serving), moments: written},
			"Permit Begin TryCanary ConfirmImages Apply Roll Check Record RemoveCanary | | Route",
		},
		"a first one is in the history before it is written": {
			update{State: State{Asked: both, Facts: Facts{Creates: true, NewPods: true}, Writes: true}, moments: written},
			"Permit Begin | | Roll Check Record",
		},
		"a release that was taken back gets its canary again": {
			update{State: State{Asked: both, Facts: with(serving, func(f *Facts) { f.TakenBack, f.AccessRestored = true, true })},
				moments: unwritten},
			"Permit Begin GrantAccess TryCanary ConfirmImages Apply Roll Check Record RemoveCanary",
		},
		"a failed canary restores access": {
			update{
				State: writing(both, serving), moments: written, fails: TryCanary,
				after: new(with(serving, func(f *Facts) { f.AccessOnTrial, f.Leftovers = true, true })),
			},
			"Permit Begin TryCanary RestoreAccess RemoveCanary End",
		},
		"a switch to the canary is moved back before the rollback": {
			update{
				State: writing(both, serving), moments: written, fails: Roll,
				after: new(with(serving, func(f *Facts) { f.Leftovers, f.Weighted = true, true })),
			},
			"Permit Begin TryCanary ConfirmImages Apply Roll MoveBack RollBack RemoveCanary End",
		},
		"an abort goes back without WithRollback": {
			update{State: State{Facts: serving, Writes: true, Aborted: true}, moments: written, fails: Roll}, "Begin | | Roll RollBack End",
		},
		"but not to nothing": {
			update{State: State{Facts: Facts{Serving: true, NewPods: true}, Writes: true, Aborted: true}, moments: written, fails: Roll},
			"Begin | | Roll End",
		},
		"a canary that is all there is stays": {
			update{State: writing(both, serving), moments: written, fails: Roll, after: &Facts{Leftovers: true, Weighted: true, Passed: true}},
			"Permit Begin TryCanary ConfirmImages Apply Roll RollBack End",
		},
		"trouble rolls nothing back": {
			update{State: writing(rollback, serving), moments: written, fails: Roll, trouble: true}, "Permit Begin Apply Roll End",
		},
		"nor does a failure after the release has passed": {
			update{State: writing(rollback, serving), moments: written, fails: Route}, "Permit Begin Apply Roll Check Record | | Route End",
		},
		"a suspended release has no canary and no rollback": {
			update{State: writing(both, with(serving, func(f *Facts) { f.Asleep = true })), moments: written, fails: Roll},
			"Permit Begin | | Roll End",
		},
		"the old writer stops after the pull": {
			update{State: writing(Asked{}, replacing), moments: written}, "Pull StopWriters | Begin | Roll Check Record",
		},
		"and not without it": {update{State: writing(Asked{}, replacing), moments: written, fails: Pull}, "Pull"},
		"it comes back if the new one never started": {
			update{State: writing(Asked{}, replacing), moments: written, fails: Roll}, "Pull StopWriters | Begin | Roll HandBack End",
		},
		"but not once that may have changed the data": {
			update{State: writing(Asked{}, replacing), moments: written, fails: Roll, after: &Facts{Mounts: true, Started: true}},
			"Pull StopWriters | Begin | Roll End",
		},
		"a rollback that frees the volume gives it back": {
			update{State: writing(rollback, with(serving, func(f *Facts) { f.Writers = true })), moments: written, fails: Check},
			"Permit Begin StopWriters Apply Roll Check RollBack HandBack End",
		},
		"with no pod that serves it is judged ahead too, if there is a release to go back to": {
			update{State: writing(both, Facts{NewPods: true, Passed: true}), moments: written}, "Permit Begin Apply Roll Check Record | | Route",
		},
		"and not otherwise": {update{State: writing(rollback, Facts{NewPods: true}), moments: written}, "Permit Begin | | Roll Check Record"},
		"an autoscaled service that wakes is written first, which gives it its count": {
			update{State: writing(rollback, Facts{NewPods: true, Passed: true, Follows: true}), moments: written},
			"Permit Begin | | Roll Check Record",
		},
		"a pinned one is left alone": {
			update{State: State{Asked: both, Facts: Facts{TakenBack: true}, Pinned: true, Stale: true}, moments: []Moment{Wanted, Finished}}, "|",
		},
	} {
		assert.Equal(t, row.want, row.actions(), name)
	}
}

func TestARecallTakesBackWhatTheUpdateHasDone(t *testing.T) {
	for name, row := range map[string]struct {
		moments []Moment
		leads   bool
		want    string
	}{
		"one that has passed":          {[]Moment{BeforeWrite, Written, Finished}, true, "RestoreAccess RollBack End"},
		"one that was only written":    {[]Moment{BeforeWrite, Written}, false, "RestoreAccess RollBack End"},
		"one whose write never starts": {[]Moment{BeforeWrite}, false, "RestoreAccess End"},
	} {
		facts := Facts{Serving: true, NewPods: true, Passed: true, AccessOnTrial: true, Bridged: true}
		s := State{Asked: Asked{Safe: true, Rollback: true}, Facts: facts, Writes: true, CanLead: row.leads}
		for _, s.Moment = range row.moments {
			for _, action := Next(s); action != None; _, action = Next(s) {
				s = s.After(action, false, false)
			}
		}
		assert.Equal(t, row.want, update{State: s.Recall(), moments: []Moment{s.Moment}}.actions(), name)
	}
}
