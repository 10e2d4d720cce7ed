//go:build e2e

package service_test

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// rotating is a service that reads a Secret and a ConfigMap. So does a Job for each name in jobs.
func rotating(s *stack.Stack, password, level string, change func(*builder), jobs ...string) pulumi.RunFunc {
	s.Secret(password)
	return func(ctx *pulumi.Context) error {
		db, secretErr := secrets.New("db", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
		settings, configErr := configmaps.New("settings", pulumi.StringMap{"level": pulumi.String(level)}).InNamespace(s.NS()).Deploy(ctx)
		reads := func(b *builder) { b.WithSecret("PW", db.Key("password")).WithConfig("LEVEL", settings.Key("level")) }
		err := errors.Join(secretErr, configErr, deploying(web(s, "api", "").With(reads, change))(ctx))
		for _, name := range jobs {
			err = errors.Join(err, errorOf(web(s, name, "").With(reads).WithCommand("true").DeployAsJob(ctx)))
		}
		return err
	}
}

func TestATargetedUpdateDeletesNothingInUse(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	const old, next = "0ld-passw0rd", "n3w-passw0rd"
	secret := optup.Target([]string{"urn:pulumi:test::e2e::kubernetes:core/v1:Secret::db"})
	config := optup.Target([]string{"urn:pulumi:test::e2e::kubernetes:core/v1:ConfigMap::settings"})
	s.Up(rotating(s, old, "info", nil))
	inUse := strings.Fields(kube.Kubectl(t, "-n", s.Namespace, "get", "secrets,configmaps", "-l", "servicedeploy/version", "-o", "name"))

	s.Up(rotating(s, next, "info", nil), secret)
	s.Up(rotating(s, next, "debug", nil), config)
	// The old owners wait in the state for their deletion, which an update that leaves out the gate carries out.
	s.Fail(rotating(s, next, "debug", crash))
	s.Up(nil, optup.Exclude([]string{"urn:pulumi:test::e2e::servicedeploy:index:ServiceDeployment$pulumi:index:Stash::api"}))
	s.Refresh(optrefresh.RunProgram(true))
	kube.Kubectl(t, append([]string{"-n", s.Namespace, "get"}, inUse...)...)

	s.Up(rotating(s, next, "debug", nil))
	requireAnswer(t, s, "api", "/env/PW", next)
	s.Up(rotating(s, old, "debug", nil), secret, optup.TargetDependents())
	requireAnswer(t, s, "api", "/env/PW", old)

	s.Up(rotating(s, next, "debug", nil), secret)
	s.Fail(rotating(s, next, "info", crash))
	s.Destroy(optdestroy.RunProgram(true))
	requireNoVersions(t, s)
}

func TestRotationUnderFixedNamesIsRefusedWithItsFix(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"verbatim", "disabled"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t)
			const old, next = "0ld-passw0rd", "n3w-passw0rd"
			_, err := s.CLI("config", "set", "--path", "pulumi:autonaming.mode", mode)
			require.NoError(t, err)
			s.Up(rotating(s, old, "info", nil, "migrate"))
			uid := deployment(t, s, "api").UID
			require.Empty(t, s.Up(nil).Changes)
			// What a revision keeps is not in the way when the program has it again.
			s.Up(deploying(web(s, "api", "")))
			s.Up(rotating(s, old, "info", nil, "migrate"))

			for _, program := range []pulumi.RunFunc{rotating(s, next, "info", nil, "migrate"), rotating(s, next, "debug", nil, "migrate")} {
				failed := s.Fail(program)
				require.Empty(t, failed.Changes)
				fix := regexp.MustCompile(`pulumi config set --path '(.*?)' default`).FindStringSubmatch(failed.Text)
				require.NotNil(t, fix, failed.Text)
				_, err = s.CLI("config", "set", "--path", fix[1], "default")
				require.NoError(t, err)
			}
			s.Up(nil)
			requireAnswer(t, s, "api", "/env/PW", next)
			requireAnswer(t, s, "api", "/env/LEVEL", "debug")
			require.Equal(t, uid, deployment(t, s, "api").UID)
			require.EqualValues(t, 1, onlyJob(t, s).Status.Succeeded)
			require.Contains(t, kube.Versions(t, s.Namespace, "secrets"), "db", "the last revision keeps its Secret")
		})
	}
}
