//go:build e2e

package sequence_test

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// step is something that a user does. It must work in any state, also on a broken or an empty stack.
type step struct {
	name string
	run  func(*world)
}

var steps = []step{
	{"change", func(w *world) { w.edit(); w.up() }},
	{"break", func(w *world) { w.breakWorkload(); w.up() }},
	{"revert", func(w *world) { w.revert(); w.up() }},
	{"rotate", func(w *world) { w.newPassword(); w.up() }},
	{"refresh", (*world).refresh},
	{"plan", (*world).plan},
	{"target", (*world).target},
	{"destroy", (*world).destroy},
}

// edits are the valid changes to the program.
var edits = []step{
	{"web's message", func(w *world) { w.program.message++ }},
	{"the ConfigMap", func(w *world) { w.program.color++ }},
	{"the migration", func(w *world) { w.program.schema++ }},
	{"the image", func(w *world) { w.program.imageTag = 3 - w.program.imageTag }},
	{"the port", func(w *world) { w.program.port++ }},
	{"web's budget", func(w *world) { w.program.budget = !w.program.budget }},
}

// edit makes two changes at once, since some faults need a combination.
func (w *world) edit() {
	for _, i := range w.random.Perm(len(edits))[:2] {
		w.note("edit %s", edits[i].name)
		edits[i].run(w)
	}
}

func (w *world) newPassword() {
	w.program.password = w.stack.Secret(fmt.Sprintf("s3cret-%08x", w.random.Uint32()))
}

func (w *world) breakWorkload() {
	w.program.fault = fault{workload: pick(w, "web", "web", "store", "migrate"), missingImage: w.random.IntN(4) == 0}
	w.note("%+v", w.program.fault)
}

// revert goes back to the last green program that differs from this one, if there is one.
func (w *world) revert() {
	for _, earlier := range slices.Backward(w.released) {
		if earlier != w.program {
			w.program = earlier
			return
		}
	}
	w.note("nothing to undo")
}

func (w *world) source() pulumi.RunFunc { return w.program.in(w.stack.Namespace) }

func (w *world) up() {
	flags := map[string][]optup.Option{"up": nil, "up --refresh": {optup.Refresh()}, "up --continue-on-error": {optup.ContinueOnError()}}
	command := pick(w, "up", "up", "up --refresh", "up --continue-on-error")
	w.note("%s", command)
	w.judge(w.stack.TryUp(w.source(), flags[command]...))
}

func (w *world) plan() {
	w.edit()
	if pick(w, true, false) {
		w.note("up --strict")
		w.judge(w.stack.UpStrict(w.source()))
	} else {
		w.note("preview --save-plan, up --plan")
		w.judge(w.stack.UpWithPlan(w.source()))
	}
}

// judge checks an update of the whole program, which is green unless the program has a fault.
func (w *world) judge(result stack.Result, err error) {
	if fault := w.program.fault; fault.workload != "" {
		w.note("must fail")
		require.Error(w.t, err, "a broken program was green")
		require.False(w.t, result.PreviewFailed, "the preview of a valid program failed")
		require.Contains(w.t, result.Text, fault.symptom())
		return
	}
	require.NoError(w.t, err)
	w.released, w.serving = append(w.released, w.program), true
	w.requireProgramRuns()
	w.writeData()
}

func (w *world) refresh() {
	runProgram := pick(w, false, true)
	w.note("--run-program=%t", runProgram)
	w.stack.Refresh(optrefresh.RunProgram(runProgram))
}

// target changes the program and updates one resource. Pulumi or the library may refuse that, so only the
// checks after the step judge it. The rest of the change is left to the next update.
func (w *world) target() {
	const child = "servicedeploy:index:ServiceDeployment$"
	chosen := pick(w,
		step{"kubernetes:core/v1:Secret::db", (*world).newPassword},
		step{"kubernetes:core/v1:ConfigMap::config", func(w *world) { w.program.color++ }},
		step{child + "kubernetes:apps/v1:Deployment::web", func(w *world) { w.program.message++ }},
		step{child + "kubernetes:batch/v1:Job::migrate", func(w *world) { w.program.schema++ }},
	)
	chosen.run(w)
	w.note("change and target %s", chosen.name)
	urn := "urn:pulumi:test::e2e::" + chosen.name
	if w.serving {
		require.Contains(w.t, w.stack.ExportedState(), `"`+urn+`"`)
	}
	_, err := w.stack.TryUp(w.source(), optup.Target([]string{urn}))
	w.note("green: %t", err == nil)
}

func (w *world) destroy() {
	w.serving = false
	w.stack.Destroy()
	require.Empty(w.t, kube.List[appsv1.Deployment](w.t, w.stack.Namespace, "deployments"))
	w.migrations = migrationLog{}
}
