package engine

import (
	"testing"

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
