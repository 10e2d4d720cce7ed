package servicedeploy_test

import (
	"fmt"
	"strings"
	"testing"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit/registered"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func TestAnUpgradeKeepsEveryMarkersInput(t *testing.T) {
	waiting := func(wait servicedeploy.Wait) *builder { return service("api").WithWait(wait) }
	withToken := func(token pulumi.StringInput) pulumi.RunFunc {
		return deploying(service("api").WithEnv("TOKEN", token))
	}
	output := func(text string) pulumi.StringOutput { return pulumi.String(text).ToStringOutput() }
	autoscaled := service("api").WithResources(podbuilder.Resources{CPURequest: "100m"}).
		WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 5, CPUPercent: 60})

	var inputs strings.Builder
	for _, c := range []struct {
		name    string
		program pulumi.RunFunc
	}{
		{"Deployment", deploying(service("api"))},
		{"Deployment, WaitByGate", deploying(waiting(servicedeploy.WaitByGate))},
		{"Deployment, WaitByProvider", deploying(waiting(servicedeploy.WaitByProvider))},
		{"Deployment, WaitNever", deploying(waiting(servicedeploy.WaitNever))},
		{"Deployment, autoscaled", deploying(autoscaled)},
		{"Deployment, suspended", deploying(service("api").Suspended(true))},
		{"Deployment, with storage", deploying(service("api").WithStorage(servicedeploy.Storage{Size: "1Gi", MountPath: "/data"}))},
		{"Deployment, with a plain value", withToken(pulumi.String("one"))},
		{"Deployment, with an output", withToken(output("one"))},
		{"Deployment, with a secret", withToken(pulumi.ToSecret(output("one")).(pulumi.StringOutput))},
		{"Deployment, with another secret", withToken(pulumi.ToSecret(output("two")).(pulumi.StringOutput))},
		{"Job, WaitByGate", asJob(waiting(servicedeploy.WaitByGate))},
		{"Job, WaitByProvider", asJob(waiting(servicedeploy.WaitByProvider))},
		{"Job, WaitNever", asJob(waiting(servicedeploy.WaitNever))},
		{"Job, suspended", asJob(service("api").Suspended(true))},
		{"CronJob", asCronJob(service("api"), "@daily", "")},
		{"Group", grouped(false, service("api"), service("front"))},
		{"Monopod", grouped(true, service("api"), service("front"))},
		{"Monopod, mixed waits", grouped(true, waiting(servicedeploy.WaitNever), service("front").WithWait(servicedeploy.WaitByProvider))},
		{"DeployGated, Deployment", func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.DeployGated(ctx, "own", pappsv1.NewDeployment, &pappsv1.DeploymentArgs{}, rollout.Options{}))
		}},
		{"DeployGated, Job", func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.DeployGated(ctx, "own", pbatchv1.NewJob, &pbatchv1.JobArgs{}, rollout.Options{}))
		}},
		{"AwaitCondition", awaitingCondition(pmetav1.ObjectMetaArgs{}, "")},
		{"AwaitCondition, False", awaitingCondition(pmetav1.ObjectMetaArgs{}, metav1.ConditionFalse)},
		{"AwaitCondition, never written by Pulumi",
			awaitingCondition(pmetav1.ObjectMetaArgs{ManagedFields: pmetav1.ManagedFieldsEntryArray{}}, "")},
	} {
		fmt.Fprintln(&inputs, c.name)
		markers := 0
		for _, r := range registered.Run(t, c.program, nil) {
			if r.Type == "pulumi:index:Stash" {
				markers++
				require.True(t, r.Inputs["input"].IsString(), "%s: the input of %s is not a public string", c.name, r.ID)
				fmt.Fprintf(&inputs, "  %s = %s\n", r.ID, r.Inputs["input"].StringValue())
			}
		}
		require.Positive(t, markers, c.name)
	}
	testkit.Stored(t, "testdata/markers.golden", inputs.String())
}

func awaitingCondition(metadata pmetav1.ObjectMetaArgs, status metav1.ConditionStatus) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		pod, err := pcorev1.NewPod(ctx, "own", &pcorev1.PodArgs{Metadata: metadata})
		if err != nil {
			return err
		}
		return errorOf(servicedeploy.AwaitCondition(ctx, "ready", pod, servicedeploy.Condition{Type: "Ready", Status: status}))
	}
}
