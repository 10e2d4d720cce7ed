//go:build e2e

package service_test

import (
	"errors"
	"testing"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// Each change drops a field that may not stand beside the new one, and is the object's first.
func TestTheFirstChangeOfEachKindPreviews(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(changed bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			port, strategy := web(s, "port", "").WithPDBMinAvailable(1).WithReplicas(2), web(s, "strategy", "")
			report, own := web(s, "report", "").WithEnv("X", pulumi.String("text")), 3000
			if changed {
				port.WithPort(4000).WithPDB()
				strategy.WithRecreate()
				report.WithFieldEnv("X", "status.podIP")
				own = 4000
			}
			return errors.Join(deploying(port, strategy)(ctx),
				errorOf(report.DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@yearly"})),
				errorOf(ownDeployment(ctx, s, podbuilder.NewContainer("own", image).WithPort("http", own))))
		}
	}
	// The first release fails, so that nothing which follows the gate can be what prepares the objects.
	s.Fail(deploying(web(s, "port", "").With(crash).WithPDBMinAvailable(1).WithReplicas(2)))
	s.Preview(release(true))
	s.Up(release(false))
	require.Empty(t, s.Up(release(true)).Destructive())
	s.RequireSettled()
}

// ownDeployment declares the Deployment "own" with the SDK, behind the gate.
func ownDeployment(
	ctx *pulumi.Context, s *stack.Stack, container *podbuilder.Container,
) (*servicedeploy.Gated[*pappsv1.Deployment], error) {
	spec, err := podbuilder.New("own").WithContainer(container.WithReadinessProbe(podbuilder.Exec("true").WithDelay(0))).DeploymentSpec(1)
	if err != nil {
		return nil, err
	}
	return servicedeploy.DeployGated(ctx, "own", pappsv1.NewDeployment, &pappsv1.DeploymentArgs{Metadata: inNamespace(s), Spec: spec},
		rollout.Options{})
}

func TestPlansWorkForEveryKindAndAreGated(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	storage := provision(t, s)
	storage.DeleteWithService = true
	release := func(version string, change func(*builder)) pulumi.RunFunc {
		key := s.Secret("planned-s3cret-" + version)
		return func(ctx *pulumi.Context) error {
			secret, err := secrets.New("key", pulumi.StringMap{"key": pulumi.String(key)}).InNamespace(s.NS()).Deploy(ctx)
			if err != nil {
				return err
			}
			api, err := web(s, "api", version).WithSecret("KEY", secret.Key("key")).With(change).Deploy(ctx)
			if err != nil {
				return err
			}
			own, err := ownDeployment(ctx, s, podbuilder.NewContainer("own", image).WithEnv("MESSAGE", pulumi.String(version)))
			if err != nil {
				return err
			}
			afterAPI := api.Ready.ApplyT(func(bool) string { return "constant" }).(pulumi.StringOutput)
			return errors.Join(
				errorOf(web(s, "migrate", version).WithCommand("true").DeployAsJob(ctx)),
				errorOf(web(s, "once", "").WithCommand("true").WithEnv("AFTER", afterAPI).DeployAsJob(ctx)),
				errorOf(web(s, "report", version).DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@yearly"})),
				errorOf(servicedeploy.NewGroup("all", web(s, "a", version), web(s, "db", "").WithStorage(storage)).AsMonopod(true).Deploy(ctx)),
				errorOf(servicedeploy.AwaitCondition(ctx, "available", own.Workload, servicedeploy.Condition{Type: "Available"})),
			)
		}
	}
	_, err := s.UpWithPlan(release("v1", nil))
	require.NoError(t, err)
	require.NotContains(t, s.Preview(release("v2", nil)).Changes, "replace Job once")
	_, err = s.UpStrict(release("v2", nil))
	require.NoError(t, err)
	requireAnswer(t, s, "api", "/", "v2")

	failed, err := s.UpWithPlan(release("v2", crash))
	require.Error(t, err)
	require.Contains(t, failed.Text, "CrashLoopBackOff")
	require.NotContains(t, failed.Text, "violates plan")
	_, err = s.UpWithPlan(release("v2", nil))
	require.NoError(t, err)
	require.Empty(t, s.Preview(nil).Changes)
}
