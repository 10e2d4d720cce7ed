//go:build e2e

package service_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// The stack itself searches the output and the state after each operation.
func TestARefreshStoresNoContainerOutput(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	password, token := s.Secret("pr1nted-passw0rd"), s.Secret("pr1nted-t0ken")
	program := func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
		if err != nil {
			return err
		}
		command := []string{"/bin/app", "exit", "5", "0", "$(PW)"}
		leaky := func(name string) *builder {
			return web(s, name, "").WithCommand(command...).WithSecret("PW", db.Key("password"))
		}
		byProvider := func(b *builder) { b.WithWait(servicedeploy.WaitByProvider).WithTimeout(10 * time.Second) }
		return errors.Join(
			deploying(leaky("gated"), leaky("unwatched").WithWait(servicedeploy.WaitNever), leaky("old-way").With(byProvider),
				leaky("inline").WithEnv("PW", pulumi.ToSecret(pulumi.String(token)).(pulumi.StringOutput)).With(byProvider))(ctx),
			errorOf(leaky("job").DeployAsJob(ctx)),
			errorOf(leaky("old-way-job").With(byProvider).DeployAsJob(ctx)),
			errorOf(leaky("unwatched-job").WithWait(servicedeploy.WaitNever).DeployAsJob(ctx)),
			errorOf(ownDeployment(ctx, s, podbuilder.NewContainer("own", image).WithCommand(command...).WithSecret("PW", db.Key("password")))),
		)
	}
	require.Contains(t, s.Fail(program, optup.ContinueOnError()).Text, "| [secret]", "the containers did print it")
	s.Refresh()
	s.Fail(program, optup.ContinueOnError(), optup.Refresh())
}

func TestPulumiSecretsInAPodGoThroughASecretAndRotate(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(value string, changes ...func(*builder)) pulumi.RunFunc {
		password := podbuilder.Literal(pulumi.ToSecret(pulumi.String(value)).(pulumi.StringOutput))
		api := web(s, "api", "").WithEnv("PW", password).WithEnv("URL", pulumi.Sprintf("db://%s@$(POD_NAME)", password)).
			WithInitContainer(podbuilder.NewContainer("setup", image).WithCommand("test", "-n").WithArgs(password))
		for _, change := range changes {
			change(api)
		}
		// The Job passes only if its argument is what its variable is.
		job := web(s, "migrate", "").WithCommand("sh", "-c", `test -n "$PW" -a "$PW" = "$0"`).WithArgs(password).WithEnv("PW", password)
		return func(ctx *pulumi.Context) error { return errors.Join(deploying(api)(ctx), asJob(job)(ctx)) }
	}
	requireServes := func(value string) {
		t.Helper()
		requireAnswer(t, s, "api", "/env/PW", value)
		require.Contains(t, answer(t, s, "api", "/env/URL"), "db://"+value+"@api-")
		require.NotContains(t, kube.Kubectl(t, "-n", s.Namespace, "get", "deployments,replicasets,jobs,pods", "-o", "yaml"), "s3cret")
	}
	first, second := s.Secret("f1rst-$$-s3cret"), s.Secret("sec0nd-s3cret")
	_, err := s.UpWithPlan(release(first))
	require.NoError(t, err)
	requireServes(first)
	s.RequireSettled()

	require.Subset(t, s.Up(release(second)).Changes, []string{"replace Secret api-inline", "update Deployment api", "replace Job migrate"})
	requireServes(second)

	failed := s.Fail(release(second, func(b *builder) { b.WithCommand("/bin/app", "exit", "5", "0", "bad $(PW)") }))
	require.Contains(t, failed.Text, "bad [secret]")
}

func TestAnUpdateStraightAfterADestroy(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := deploying(web(s, "api", "").WithDrainDelay(8 * time.Second))
	s.Up(program)
	old := answer(t, s, "api", "/hostname")
	s.Destroy()
	s.Up(program)
	require.NotContains(t, kube.Kubectl(t, "-n", s.Namespace, "get", "pods", "-o", "name"), old, "the new pod started beside the old one")
}
