package servicedeploy_test

import (
	"math"
	"testing"
	"time"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func TestDeployGatedKeepsTheUsersMetadataAndURN(t *testing.T) {
	own := pulumi.StringMap{"own": pulumi.String("kept")}
	for name, metadata := range map[string]pmetav1.ObjectMetaPtrInput{
		"value":              pmetav1.ObjectMetaArgs{Annotations: own},
		"pointer":            &pmetav1.ObjectMetaArgs{Annotations: own},
		"output annotations": pmetav1.ObjectMetaArgs{Annotations: own.ToStringMapOutput()},
		"output":             pmetav1.ObjectMetaArgs{Annotations: own}.ToObjectMetaOutput(),
	} {
		t.Run(name, func(t *testing.T) {
			stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
				db, err := servicedeploy.DeployGated(ctx, "db", pappsv1.NewStatefulSet, &pappsv1.StatefulSetArgs{Metadata: metadata},
					rollout.Options{})
				require.NoError(t, err)
				return errorOf(service("seed").DependsOn(db).DeployAsJob(ctx))
			})
			assert.Equal(t, map[string]string{"own": "kept", "pulumi.com/skipAwait": "true",
				"pulumi.com/waitFor": "jsonpath={.metadata.uid}"},
				deploytest.Get[appsv1.StatefulSet](t, stack, "db").Annotations)
			assert.Len(t, own, 1, "the caller's map was modified")
			assert.Equal(t, "urn:pulumi:test::project::kubernetes:apps/v1:StatefulSet::db", stack.Resources()[1].URN)
			assert.Equal(t, []string{"Stash db"}, dependencies(stack)["Job seed"])
			assert.Equal(t, []string{"StatefulSet db"}, dependencies(stack)["Stash db"])
		})
	}
}

func TestAwaitConditionFollowsItsObject(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		api, err := service("api").Deploy(ctx)
		require.NoError(t, err)
		synced, err := servicedeploy.AwaitCondition(ctx, "synced", api.Deployment, servicedeploy.Condition{Type: "SYNCHRONIZED"})
		require.NoError(t, err)
		return errorOf(service("next").DependsOn(synced).DeployAsJob(ctx))
	})
	assert.Equal(t, []string{"Deployment api"}, dependencies(stack)["Stash synced"])
	assert.Equal(t, []string{"Stash synced"}, dependencies(stack)["Job next"])
}

func TestGateMisuse(t *testing.T) {
	var missing *pappsv1.Deployment
	awaiting := func(object pulumi.CustomResource) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.AwaitCondition(ctx, "gate", object, servicedeploy.Condition{Type: "Ready"}))
		}
	}
	gated := func(args *pappsv1.DeploymentArgs) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.DeployGated(ctx, "api", pappsv1.NewDeployment, args, rollout.Options{}))
		}
	}
	requireRefused(t, map[string]misuse{
		"nil object":        {awaiting(nil), "not a Kubernetes resource"},
		"nil pointer":       {awaiting(missing), "not a Kubernetes resource"},
		"not registered":    {awaiting(&pappsv1.Deployment{}), "not a Kubernetes resource"},
		"a service's gate":  {awaiting(&servicedeploy.Service{}), "Deployment field"},
		"workload, no args": {gated(nil), "arguments are nil"},
	})
}

func TestDeployGatedLeavesAWaitOfTheUsersOwn(t *testing.T) {
	own := pulumi.StringMap{"pulumi.com/waitFor": pulumi.String("condition=Available")}
	for _, annotations := range []pulumi.StringMapInput{own, own.ToStringMapOutput()} {
		stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
			args := &pappsv1.DeploymentArgs{Metadata: pmetav1.ObjectMetaArgs{Annotations: annotations}}
			return errorOf(servicedeploy.DeployGated(ctx, "own", pappsv1.NewDeployment, args, rollout.Options{}))
		})
		assert.Equal(t, map[string]string{"pulumi.com/waitFor": "condition=Available"},
			deploytest.All[appsv1.Deployment](t, stack)[0].Annotations)
	}
}

func TestTheProviderGetsTheTimeout(t *testing.T) {
	for want, program := range map[string]func(*pulumi.Context, pulumi.ResourceOption) error{
		"1h1m0s": func(ctx *pulumi.Context, opt pulumi.ResourceOption) error {
			return errorOf(service("job").WithDeadline(time.Hour).DeployAsJob(ctx, opt))
		},
		// A soak sets none, since only the gate waits for one.
		"": func(ctx *pulumi.Context, opt pulumi.ResourceOption) error {
			return errorOf(service("api").WithSoak(20*time.Minute).WithRolloutOptions(rollout.Options{Grace: time.Minute}).Deploy(ctx, opt))
		},
		"2m0s": func(ctx *pulumi.Context, opt pulumi.ResourceOption) error {
			api := service("api").WithTimeout(2 * time.Minute).WithRolloutOptions(rollout.Options{Grace: time.Minute})
			return errorOf(servicedeploy.NewGroup("shop", api).AsMonopod(true).Deploy(ctx, opt))
		},
		"8760h0m0s": func(ctx *pulumi.Context, opt pulumi.ResourceOption) error {
			return errorOf(service("api").AsWorker().WithTimeout(rollout.None).Deploy(ctx, opt))
		},
	} {
		var got string
		record := pulumi.Transformations([]pulumi.ResourceTransformation{func(
			args *pulumi.ResourceTransformationArgs,
		) *pulumi.ResourceTransformationResult {
			if options, _ := pulumi.NewResourceOptions(args.Opts...); options.CustomTimeouts != nil {
				got = options.CustomTimeouts.Create
			}
			return nil
		}})
		deploytest.Run(t, func(ctx *pulumi.Context) error { return program(ctx, record) })
		assert.Equal(t, want, got)
	}
	unbounded := deployed(t, service("api").WithTimeout(rollout.None))
	assert.EqualValues(t, math.MaxInt32, *unbounded.Spec.ProgressDeadlineSeconds)
}

func TestWaitsChangeNoObject(t *testing.T) {
	assert.Equal(t, deployed(t, service("api")), deployed(t, service("api").ReadyWithin(time.Minute).WithWait(servicedeploy.WaitAlways)))
}

func TestPulumisTimeoutIsReportedAlongWithOtherMistakes(t *testing.T) {
	_, err := deploytest.Try(func(ctx *pulumi.Context) error {
		return errorOf(service("api").WithPort(0).Deploy(ctx, pulumi.Timeouts(&pulumi.CustomTimeouts{Update: "30m"})))
	})
	assert.ErrorContains(t, err, "0 is not a port")
	assert.ErrorContains(t, err, "pass 30m to WithTimeout")
}

func TestMisusedWaits(t *testing.T) {
	awaiting := func(workload servicedeploy.Rollout) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error { return errorOf(servicedeploy.AwaitRollout(ctx, "db", workload)) }
	}
	requireRefused(t, map[string]misuse{
		"a second timeout": {
			deploying(service("api").WithRolloutOptions(rollout.Options{Timeout: time.Hour})), "pass its value to WithTimeout",
		},
		"a second soak": {deploying(service("api").WithRolloutOptions(rollout.Options{Soak: time.Hour})), "pass its value to WithSoak"},
		"Pulumi's timeout": {func(ctx *pulumi.Context) error {
			return errorOf(service("api").Deploy(ctx, pulumi.Timeouts(&pulumi.CustomTimeouts{Update: "30m"})))
		}, "pass 30m to WithTimeout"},
		"a sync that keeps runs": {
			deploying(service("api").WithSync(servicedeploy.Sync{Schedule: servicedeploy.Schedule{KeepFailed: new(1)}})), "only a CronJob",
		},
		"no time":      {deploying(service("api").ReadyWithin(30)), "30ns is too short"},
		"kind":         {awaiting(servicedeploy.Rollout{Kind: "Pod", Namespace: shop, Name: shop}), `"Pod" is not a kind of workload`},
		"no namespace": {awaiting(servicedeploy.Rollout{Kind: rollout.KindJob, Name: shop}), "Namespace: the value is nil"},
		"name": {awaiting(servicedeploy.Rollout{Kind: rollout.KindJob, Namespace: shop, Name: pulumi.String("a/b")}),
			`"a/b" is not a valid name`},
	})
}
