package servicedeploy_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestOutputIsKeptFromAProviderThatWaits(t *testing.T) {
	bound := func(b *builder) {
		b.WithSecret("PW", secrets.Existing(pulumi.String("db"), "password").Key("password"))
	}
	inline := func(b *builder) { b.WithEnv("PW", pulumi.ToSecret(pulumi.String("x")).(pulumi.StringOutput)) }
	public := func(b *builder) { b.WithEnv("HOST", pulumi.String("db").ToStringOutput()) }
	hides := func(template corev1.PodTemplateSpec) bool {
		return template.Spec.Containers[0].TerminationMessagePolicy == corev1.TerminationMessageReadFile
	}
	for name, test := range map[string]struct {
		wait    servicedeploy.Wait
		reads   func(*builder)
		exposed bool
	}{
		"a Secret":          {servicedeploy.WaitByProvider, bound, true},
		"a secret output":   {servicedeploy.WaitByProvider, inline, true},
		"nothing secret":    {servicedeploy.WaitByProvider, public, false},
		"the gate waits":    {servicedeploy.WaitByGate, bound, false},
		"nothing waits too": {servicedeploy.WaitNever, bound, false},
	} {
		t.Run(name, func(t *testing.T) {
			api := service("api").WithWait(test.wait).With(test.reads)
			deployment := deploytest.Get[appsv1.Deployment](t, deploytest.Run(t, deploying(api), deploytest.RevealSecrets()), "api")
			assert.Equal(t, test.exposed, hides(deployment.Spec.Template))
			assert.Equal(t, test.wait != servicedeploy.WaitByProvider, deployment.Annotations["pulumi.com/skipAwait"] == "true")

			job := deploytest.Get[batchv1.Job](t, deploytest.Run(t, asJob(api)), "api")
			assert.Equal(t, test.exposed, hides(job.Spec.Template))
		})
	}
}

func secretOutput(value any) pulumi.StringOutput { return pulumi.ToSecret(value).(pulumi.StringOutput) }

func withSecretsEverywhere(b *builder) {
	b.WithEnv("PW", secretOutput("hunter-env")).
		WithEnvMap(pulumi.StringMap{"URL": pulumi.Sprintf("db://$(PW)"), "Z": secretOutput("hunter-z")}).
		WithArgs(pulumi.String("--key"), secretOutput("hunter-arg")).
		WithSidecar(container("proxy").WithEnv("PW", secretOutput("hunter-sidecar"))).
		WithInitContainer(container("setup").WithArgs(secretOutput("hunter-init")))
	word := b.Placeholder(secretOutput("hunter-command"))
	b.EditContainer(func(c *corev1.Container) { c.Command = []string{"run", "--with=" + word} })
}

func TestPulumiSecretsReachEveryContainerThroughASecret(t *testing.T) {
	api := service("api").With(withSecretsEverywhere)
	for kind, program := range map[string]pulumi.RunFunc{
		"Deployment": deploying(api), "StatefulSet": asStatefulSet(api), "DaemonSet": asDaemonSet(api),
		"Job": asJob(api), "CronJob": asCronJob(api, "@daily", ""),
		"monopod": func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.NewGroup("all", api).AsMonopod(true).Deploy(ctx))
		},
	} {
		t.Run(kind, func(t *testing.T) {
			stack := deploytest.Run(t, program, deploytest.RevealSecrets())
			assert.NotContains(t, stack.YAML(), "hunter", "only the Secret has them, in base64")
			made := deploytest.All[corev1.Secret](t, stack)
			require.Len(t, made, 1)
			var values []string
			for key, value := range made[0].Data {
				values = append(values, string(value))
				assert.Contains(t, stack.YAML(), "key: "+key)
			}
			want := []string{"hunter-env", "hunter-z", "hunter-arg", "hunter-sidecar", "hunter-init", "--with=hunter-command"}
			assert.ElementsMatch(t, want, values)
			assert.Equal(t, "shop", made[0].Namespace)
			assert.Contains(t, stack.YAML(), "name: "+made[0].Name)
		})
	}
}

func TestAPreviewShowsWhatIsKnownBesideAnUnknownSecret(t *testing.T) {
	api := service("api").WithEnv("PW", secretOutput(deploytest.Unknown())).WithEnv("HOST", deploytest.Unknown()).
		WithEnv("A", pulumi.String("a"))
	stack := deploytest.Run(t, deploying(api), deploytest.Preview())
	seen := env(deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.Template.Spec.Containers[0])
	assert.Subset(t, seen, map[string]string{"A": "a", "HOST": deploytest.Unresolved, "PW": "secret api-inline-00000000/api.PW"})
	assert.Contains(t, dependencies(stack)["Deployment api"], "Secret api-inline")
}

func TestOnlyASecretOutputMakesASecret(t *testing.T) {
	stack := deploytest.Run(t, deploying(service("api").WithEnv("HOST", pulumi.Sprintf("db")).WithArgs(pulumi.Sprintf("-v"))))
	assert.Empty(t, deploytest.All[corev1.Secret](t, stack))
	main := deploytest.Get[appsv1.Deployment](t, stack, "api").Spec.Template.Spec.Containers[0]
	assert.Equal(t, []string{"db", "-v"}, append([]string{env(main)["HOST"]}, main.Args...))
}

func TestASecretThatNoVariableCanHoldIsRefused(t *testing.T) {
	_, err := deploytest.Try(deploying(service("api").WithEnv("KEY", secretOutput("hunter\x002"))))
	require.ErrorContains(t, err, "api.KEY is binary")
	assert.NotContains(t, err.Error(), "hunter")
}
