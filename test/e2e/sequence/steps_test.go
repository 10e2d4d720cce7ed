//go:build e2e

package sequence_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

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
	{"stop", (*world).stop},
	{"change the kind", (*world).changeKind},
	{"destroy", (*world).destroy},
}

// edits are the valid changes to the program.
var edits = []step{
	{"web's message", func(w *world) { w.program.Message++ }},
	{"the ConfigMap", func(w *world) { w.program.Color++ }},
	{"the migration", func(w *world) { w.program.Schema++ }},
	{"the image", func(w *world) { w.program.ImageTag = 3 - w.program.ImageTag }},
	{"the port", func(w *world) { w.program.Port++ }},
	{"the name of web's port", func(w *world) { w.program.NamedPort = !w.program.NamedPort }},
	{"web's budget", func(w *world) { w.program.Budget = !w.program.Budget }},
	{"web's canary", func(w *world) { w.program.Canary = !w.program.Canary }},
	{"web's soak", func(w *world) { w.program.Soak = !w.program.Soak }},
	{"the rollback", func(w *world) { w.program.Rollback = !w.program.Rollback }},
}

// edit makes two changes at once, since some faults need a combination.
func (w *world) edit() {
	for _, i := range w.random.Perm(len(edits))[:2] {
		w.note("edit %s", edits[i].name)
		edits[i].run(w)
	}
}

func (w *world) newPassword() {
	w.program.Password = w.stack.Secret(fmt.Sprintf("s3cret-%08x", w.random.Uint32()))
}

func (w *world) breakWorkload() {
	w.program.Fault = pick(w,
		fault{"web", crash}, fault{"web", missingImage}, fault{"web", wrongAnswer}, fault{"web", wrongCheck},
		fault{"store", crash}, fault{"store", missingImage}, fault{"store", wrongAnswer},
		fault{"migrate", crash}, fault{"migrate", missingImage},
	)
	w.note("%+v", w.program.Fault)
}

// revert goes back to the last green program that differs from this one, if there is one.
func (w *world) revert() {
	for _, earlier := range slices.Backward(w.released) {
		if earlier != w.program && earlier.Store == deployment {
			w.program = earlier
			return
		}
	}
	w.note("nothing to undo")
}

// current returns the stack, with the program as it is now.
func (w *world) current() *stack.Stack {
	w.green = false
	w.stack.SetInput(w.program)
	return w.stack
}

func (w *world) up() {
	flags := map[string][]optup.Option{"up": nil, "up --refresh": {optup.Refresh()}, "up --continue-on-error": {optup.ContinueOnError()}}
	command := pick(w, "up", "up", "up --refresh", "up --continue-on-error")
	w.note("%s", command)
	w.judge(w.current().TryUp(nil, flags[command]...))
}

func (w *world) plan() {
	w.edit()
	if pick(w, true, false) {
		w.note("up --strict")
		w.judge(w.current().UpStrict(nil))
	} else {
		w.note("preview --save-plan, up --plan")
		w.judge(w.current().UpWithPlan(nil))
	}
}

// judge checks an update of the whole program, which is green unless the program has a fault.
func (w *world) judge(result stack.Result, err error) {
	if fault := w.program.Fault; fault.Workload != "" {
		w.note("must fail")
		require.Error(w.t, err, "a broken program was green")
		require.False(w.t, result.PreviewFailed, "the preview of a valid program failed")
		require.Contains(w.t, result.Text, fault.Symptom)
		w.requireFaultIsContained()
		return
	}
	require.NoError(w.t, err)
	w.released, w.serving, w.green = append(w.released, w.program), true, true
	w.unguarded = false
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
		step{"kubernetes:core/v1:ConfigMap::config", func(w *world) { w.program.Color++ }},
		step{child + "kubernetes:apps/v1:Deployment::web", func(w *world) { w.program.Message++ }},
		step{child + "kubernetes:batch/v1:Job::migrate", func(w *world) { w.program.Schema++ }},
	)
	chosen.run(w)
	w.note("change and target %s", chosen.name)
	urn := "urn:pulumi:test::e2e::" + chosen.name
	if w.serving {
		require.Contains(w.t, w.stack.ExportedState(), `"`+urn+`"`)
	}
	_, err := w.current().TryUp(nil, optup.Target([]string{urn}))
	w.note("green: %t", err == nil)
}

// stop ends an update while its canary is there. Nothing else is being created then, which Pulumi would lose track of.
func (w *world) stop() {
	if w.program.Fault = (fault{}); !w.green || !w.program.Canary {
		w.program.Canary = true
		w.up()
	}
	before := w.program
	w.program.Message, w.program.Hold = w.program.Message+1, time.Hour
	selector := pick(w, canaryLabel, canaryLabel+",app=web")
	moment := func() bool {
		return kube.Exists(w.t, w.stack.Namespace, "deployments", "web-canary") &&
			len(kube.List[corev1.Pod](w.t, w.stack.Namespace, "pods", selector)) > 0
	}
	if pick(w, true, false, false) {
		w.note("Ctrl-C at %s", selector)
		w.current().InterruptWhen(moment)
		w.requireNothingLeftOver()
	} else {
		w.note("kill -9 at %s", selector)
		w.current().KillWhen(moment)
	}
	w.program.Hold = 0
	w.program = pick(w, w.program, before)
}

// changeKind makes store a StatefulSet, and a Deployment again.
func (w *world) changeKind() {
	if w.program.Fault = (fault{}); !w.green {
		w.up()
	}
	w.program.Store = emptySet
	require.Contains(w.t, w.current().Fail(nil).Text, `ExistingClaim: pulumi.String("store-data")`)
	for _, w.program.Store = range []storeKind{setWithData, deployment} {
		w.up()
	}
}

func (w *world) destroy() {
	w.serving, w.green = false, false
	w.stack.Destroy()
	w.requireNothingLeftOver()
	require.Empty(w.t, kube.List[appsv1.Deployment](w.t, w.stack.Namespace, "deployments"))
	kube.Eventually(w.t, "no Secret or ConfigMap is left", func() bool {
		return len(kube.Versions(w.t, w.stack.Namespace, "secrets"))+len(kube.Versions(w.t, w.stack.Namespace, "configmaps")) == 0
	})
	w.migrations = migrationLog{}
}
