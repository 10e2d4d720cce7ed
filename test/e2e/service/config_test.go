//go:build e2e

package service_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestAChangeRollsExactlyItsUsers(t *testing.T) {
	t.Parallel()
	for _, mutable := range []string{"false", "true"} {
		t.Run("mutable="+mutable, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t)
			s.Configure("kubernetes:enableSecretMutable", mutable)
			s.Configure("kubernetes:enableConfigMapMutable", mutable)
			envFile := filepath.Join(t.TempDir(), ".env")
			release := func(password, color string) pulumi.RunFunc {
				require.NoError(t, os.WriteFile(envFile, []byte("\ufeffexport PASSWORD='"+s.Secret(password)+"'\r\n"), 0o600))
				return func(ctx *pulumi.Context) error {
					db, err := secrets.FromEnvFile("db", envFile).InNamespace(s.NS()).Deploy(ctx)
					config, configErr := configmaps.New("config", pulumi.StringMap{"COLOR": pulumi.String(color)}).InNamespace(s.NS()).Deploy(ctx)
					return errors.Join(err, configErr,
						errorOf(web(s, "nightly", "").WithSecret("PASSWORD", db.Key("PASSWORD")).
							DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "0 0 1 1 *"})),
						deploying(
							web(s, "secretive", "").WithSecretEnv(db).WithSecretFiles("/secrets", db),
							web(s, "colorful", "").WithConfig("COLOR", config.Key("COLOR")).WithConfigFile("/etc/color", config.Key("COLOR")),
						)(ctx))
				}
			}
			s.Up(release("pa$$#1", "red"))
			require.Equal(t, "pa$$#1", answer(t, s, "secretive", "/env/PASSWORD"))

			rotation := []string{
				"replace Secret db", "replace Secret owner-of-db",
				"update CronJob nightly", "update Deployment secretive", "update Stash secretive",
			}
			first := kube.Versions(t, s.Namespace, "secrets")
			require.Equal(t, rotation, s.Preview(release("pa$$#2", "red")).Changes)
			require.Equal(t, rotation, s.Up(release("pa$$#2", "red")).Changes)
			requireAnswer(t, s, "secretive", "/file?path=/secrets/PASSWORD", "pa$$#2")
			nextRun := kube.Get[batchv1.CronJob](t, s.Namespace, "cronjobs", "nightly").Spec.JobTemplate.Spec.Template.Spec.Containers[0]
			require.Contains(t, fmt.Sprint(nextRun.Env), "Name:db-")
			require.NotContains(t, fmt.Sprint(nextRun.Env), first[0])

			recolor := []string{
				"replace ConfigMap config", "replace ConfigMap owner-of-config", "update Deployment colorful", "update Stash colorful",
			}
			require.Equal(t, recolor, s.Up(release("pa$$#2", "blue")).Changes)
			requireAnswer(t, s, "colorful", "/file?path=/etc/color", "blue")
			requireAnswer(t, s, "colorful", "/env/COLOR", "blue")
		})
	}
}

func TestNoRequestIsDropped(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	release := func(tag, message string, changes ...func(*builder)) pulumi.RunFunc {
		s.Secret(message)
		return func(ctx *pulumi.Context) error {
			secret, err := secrets.New("message", pulumi.StringMap{"text": pulumi.String(message)}).InNamespace(s.NS()).Deploy(ctx)
			if err != nil {
				return err
			}
			return errorOf(servicedeploy.New("api", pulumi.String("localhost:5000/app:"+tag)).InNamespace(s.NS()).WithReplicas(2).
				WithHealthCheck("/healthz").WithSecret("MESSAGE", secret.Key("text")).With(changes...).Deploy(ctx))
		}
	}
	oldPodsGone := func() bool { return len(kube.List[corev1.Pod](t, s.Namespace, "pods")) == 2 }
	s.Up(release("1", "first-s3cret"))
	require.Equal(t, "first-s3cret", answer(t, s, "api", "/"))

	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "api"))
	s.Up(release("2", "first-s3cret"))
	s.Up(release("2", "second-s3cret"))
	kube.Eventually(t, "the old pods are gone", oldPodsGone)
	s.Fail(release("2", "third-s3cret", crash))
	s.Fail(release("2", "third-s3cret", crash), optup.ContinueOnError())
	seen := stop()
	t.Logf("answers: %v", seen.Answers)
	require.Empty(t, seen.Failures)
	require.Positive(t, seen.Answers["first-s3cret"])
	require.Positive(t, seen.Answers["second-s3cret"])
	require.Len(t, seen.Answers, 2)

	// The old pods can start again only if their Secret outlived both failed releases.
	kube.Kubectl(t, "-n", s.Namespace, "delete", "pods", "--all")
	kube.Eventually(t, "the old release runs again", func() bool { return deployment(t, s, "api").Status.ReadyReplicas == 2 })
	require.Equal(t, "second-s3cret", answer(t, s, "api", "/"))
}
