package engine

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

func TestRegisteringLeavesThePlanAlone(t *testing.T) {
	for _, kind := range []plan.Kind{plan.Deployment, plan.Job, plan.CronJob} {
		def := &plan.Definition{Main: pod.NewContainer("New", "api", pulumi.String("app:1")), Pod: pod.Pod{Name: "api"}}
		def.Naming.Adopt, def.Runs.Schedule.Cron = true, "@daily"
		def.Storage = []plan.Storage{{Name: "data", MountPath: "/data", Size: "1Gi", AccessMode: corev1.ReadWriteOnce, DeleteWithService: true}}
		plan.Attach(def, plan.Budget{})
		rendered, problems := plan.Render(kind, def)
		require.Empty(t, problems)
		contents := func() (all []any) {
			for _, object := range rendered.Objects {
				all = append(all, outputs.Tree(object.Value))
			}
			return append(all, len(rendered.Outputs))
		}
		before := contents()
		stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
			_, err := Service(ctx, rendered, Settings{}, nil)
			return err
		})
		assert.Len(t, stack.Resources(), len(rendered.Objects)+len([]string{"component", "volume data", "marker"}), kind)
		assert.Equal(t, before, contents(), kind)
	}
}

func TestAServiceThatIsDoneIsFreedWhileTheProgramGoesOn(t *testing.T) {
	def := &plan.Definition{Main: pod.NewContainer("New", "api", pulumi.String("app:1")), Pod: pod.Pod{Name: "api"}}
	deploytest.Run(t, func(ctx *pulumi.Context) error {
		rendered, problems := plan.Render(plan.Deployment, def)
		require.Empty(t, problems)
		held := weak.Make(rendered)
		_, err := Service(ctx, rendered, Settings{}, nil)
		assert.Eventually(t, func() bool { runtime.GC(); return held.Value() == nil }, time.Minute, 10*time.Millisecond)
		return err
	})
}

func TestAChildDoesNotIgnoreWhatItsParentDoes(t *testing.T) {
	ctx, err := pulumi.NewContext(t.Context(), pulumi.RunInfo{})
	require.NoError(t, err)
	only := func(path string) func() []string { return func() []string { return []string{path} } }
	options, err := pulumi.NewResourceOptions(ignoreLater(ctx, only("spec"), only("metadata.labels")))
	require.NoError(t, err)
	require.Len(t, options.Transforms, 1)
	parent := options.Transforms[0](t.Context(), &pulumi.ResourceTransformArgs{Opts: pulumi.ResourceOptions{IgnoreChanges: []string{"own"}}})
	assert.Equal(t, []string{"own", "spec", "metadata.labels"}, parent.Opts.IgnoreChanges)
	assert.Nil(t, options.Transforms[0](t.Context(), &pulumi.ResourceTransformArgs{}), "Pulumi calls it for each child too")
}
