package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

var (
	modes        = []mode{production, monopod, suspended}
	serviceNames = []string{
		"accounts", "admin", "cart", "catalog", "gateway", "inventory", "notifications",
		"orders", "payments", "reviews", "search", "sessions", "shipping", "storefront",
	}
	secretConfig = map[string]string{
		"registryPassword": "hunter2-registry",
		"databaseUrl":      "hunter2-app",
		"databaseOwnerUrl": "hunter2-owner",
		"sessionKey":       "hunter2-session",
		"webhookKey":       "hunter2-webhook",
		"paymentToken":     "hunter2-payment",
	}
)

func set(key, value string) deploytest.Option {
	return deploytest.Config(map[string]string{key: value})
}

// deploy runs the program with every feature on, unless options say otherwise.
func deploy(t *testing.T, m mode, options ...deploytest.Option) *deploytest.Stack {
	t.Helper()
	defaults := []deploytest.Option{deploytest.Config(secretConfig), set("mode", string(m)), set("livePayments", "true")}
	return deploytest.Run(t, program, append(defaults, options...)...)
}

func podOf(t *testing.T, stack *deploytest.Stack, name string) corev1.PodSpec {
	t.Helper()
	return deploytest.Get[appsv1.Deployment](t, stack, name).Spec.Template.Spec
}

func envOf(t *testing.T, stack *deploytest.Stack, name string) map[string]corev1.EnvVar {
	t.Helper()
	env := map[string]corev1.EnvVar{}
	for _, variable := range podOf(t, stack, name).Containers[0].Env {
		env[variable.Name] = variable
	}
	return env
}

func names[T metav1.Object](objects []T) []string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetName())
	}
	return all
}

func TestEveryServiceHasTheDefaults(t *testing.T) {
	stack := deploy(t, production)

	assert.Empty(t, stack.Warnings())
	assert.ElementsMatch(t, append([]string{"cache"}, serviceNames...), names(deploytest.All[appsv1.Deployment](t, stack)))
	assert.Len(t, deploytest.All[policyv1.PodDisruptionBudget](t, stack), len(serviceNames))
	pullSecret := []corev1.LocalObjectReference{{Name: deploytest.Get[corev1.Secret](t, stack, "registry").Name}}
	for _, name := range serviceNames {
		template := deploytest.Get[appsv1.Deployment](t, stack, name).Spec.Template
		container := template.Spec.Containers[0]
		assert.Equal(t, pullSecret, template.Spec.ImagePullSecrets, name)
		assert.Equal(t, "true", template.Annotations["prometheus.io/scrape"], name)
		assert.Equal(t, corev1.LabelHostname, template.Spec.TopologySpreadConstraints[0].TopologyKey, name)
		assert.Equal(t, "/healthz", container.ReadinessProbe.HTTPGet.Path, name)
		assert.Equal(t, new(true), container.SecurityContext.ReadOnlyRootFilesystem, name)
	}
}

func TestThreeServicesAutoscale(t *testing.T) {
	stack := deploy(t, production)

	var targets []string
	for _, autoscaler := range deploytest.All[autoscalingv2.HorizontalPodAutoscaler](t, stack) {
		targets = append(targets, autoscaler.Spec.ScaleTargetRef.Name)
	}
	assert.Equal(t, []string{"gateway", "search", "storefront"}, targets)
}

func TestShippingBindsFortySecrets(t *testing.T) {
	env := envOf(t, deploy(t, production), "shipping")

	maps.DeleteFunc(env, func(_ string, v corev1.EnvVar) bool { return v.ValueFrom == nil || v.ValueFrom.SecretKeyRef == nil })
	assert.Len(t, env, 40)
}

func TestOnlyLivePaymentsGetTheToken(t *testing.T) {
	live, sandbox := deploy(t, production), deploy(t, production, set("livePayments", "false"))

	assert.Contains(t, envOf(t, live, "payments"), "PAYMENT_TOKEN")
	assert.NotContains(t, envOf(t, sandbox, "payments"), "PAYMENT_TOKEN")
	assert.Len(t, deploytest.All[corev1.Secret](t, sandbox), len(deploytest.All[corev1.Secret](t, live))-1)
	assert.Empty(t, sandbox.Warnings())
}

func TestEveryURLLeadsToAService(t *testing.T) {
	stack := deploy(t, production)

	assert.Equal(t, "http://gateway.platform-test.svc.cluster.local:80", stack.Output(t, "url"))
	assert.Contains(t, envOf(t, stack, "orders"), "PAYMENTS_URL")
	assert.Contains(t, envOf(t, stack, "payments"), "ORDERS_URL")
	for _, name := range serviceNames {
		for key, variable := range envOf(t, stack, name) {
			if target, ok := strings.CutSuffix(strings.ToLower(key), "_url"); ok && variable.ValueFrom == nil {
				port := deploytest.Get[corev1.Service](t, stack, target).Spec.Ports[0].Port
				assert.Equal(t, fmt.Sprintf("http://%s.platform-test.svc.cluster.local:%d", target, port), variable.Value, name)
			}
		}
	}
}

func TestPaymentsIsProbedOnItsOwnPort(t *testing.T) {
	stack := deploy(t, production)

	container := podOf(t, stack, "payments").Containers[0]
	assert.Contains(t, container.Ports, corev1.ContainerPort{Name: "probe", ContainerPort: 9090, Protocol: corev1.ProtocolTCP})
	assert.Equal(t, 9090, container.ReadinessProbe.HTTPGet.Port.IntValue())
	assert.Len(t, deploytest.Get[corev1.Service](t, stack, "payments").Spec.Ports, 1)
}

func TestTwoServicesMountAConfigFile(t *testing.T) {
	stack := deploy(t, production)

	for name, file := range map[string]struct{ name, content string }{
		"gateway": {"routes.yaml", routes},
		"search":  {"synonyms.txt", synonyms},
	} {
		assert.Equal(t, file.content, deploytest.Get[corev1.ConfigMap](t, stack, name).Data[file.name])
		mounted := slices.ContainsFunc(podOf(t, stack, name).Containers[0].VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.MountPath == "/etc/"+name+"/"+file.name
		})
		assert.True(t, mounted, name)
	}
}

func TestTheCacheHasASidecarExecProbesAndAVolume(t *testing.T) {
	pod := podOf(t, deploy(t, production), "cache")

	require.Len(t, pod.Containers, 2)
	assert.NotNil(t, pod.Containers[0].ReadinessProbe.Exec)
	assert.NotNil(t, pod.Containers[0].LivenessProbe.Exec)
	for _, container := range pod.Containers {
		assert.Equal(t, "/data", container.VolumeMounts[0].MountPath, container.Name)
	}
}

func TestImagesComeFromConfig(t *testing.T) {
	stack := deploy(t, production, set("image", "shop:1"), set("images", `{"cart": "cart:2"}`))

	assert.Equal(t, "cart:2", podOf(t, stack, "cart").Containers[0].Image)
	assert.Equal(t, "shop:1", podOf(t, stack, "orders").Containers[0].Image)
}

func TestAMonopodRunsEveryServiceInOnePod(t *testing.T) {
	stack := deploy(t, monopod)

	assert.Equal(t, []string{"cache", "shop"}, names(deploytest.All[appsv1.Deployment](t, stack)))
	assert.Len(t, podOf(t, stack, "shop").Containers, len(serviceNames))
	assert.Equal(t, names(deploytest.All[corev1.Service](t, deploy(t, production))), names(deploytest.All[corev1.Service](t, stack)))
}

func TestSuspendedRunsNothing(t *testing.T) {
	stack := deploy(t, suspended)

	for _, name := range append([]string{"cache"}, serviceNames...) {
		assert.Equal(t, new(int32(0)), deploytest.Get[appsv1.Deployment](t, stack, name).Spec.Replicas, name)
	}
	for _, name := range []string{"migrate", "seed", "smoke-test"} {
		assert.Equal(t, new(true), deploytest.Get[batchv1.Job](t, stack, name).Spec.Suspend, name)
	}
	assert.Equal(t, new(true), deploytest.Get[batchv1.CronJob](t, stack, "sales-report").Spec.Suspend)
}

func TestNoSecretIsInPlainText(t *testing.T) {
	for _, m := range modes {
		stack := deploy(t, m)

		for _, secret := range deploytest.All[corev1.Secret](t, stack) {
			require.NotZero(t, len(secret.Data)+len(secret.StringData), secret.Name)
			for key, value := range secret.Data {
				assert.Equal(t, deploytest.Masked, string(value), key)
			}
		}
		assert.NotContains(t, stack.YAML(), "hunter2", m)
		assert.NotContains(t, stack.YAML(), "example-dhl-token", m)
	}
}

func TestAPreviewShowsWhatAnUpdateCreates(t *testing.T) {
	for _, m := range modes {
		assert.Equal(t, deploy(t, m).Identities(), deploy(t, m, deploytest.Preview()).Identities(), m)
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for key, test := range map[string]struct{ value, want string }{
		"mode":         {"prod", `config mode is "prod"`},
		"images":       {"cart:2", "config images"},
		"livePayments": {"yes please", "config livePayments"},
		"carriersFile": {"missing.env", "missing.env"},
	} {
		_, err := deploytest.Try(program, deploytest.Config(secretConfig), set(key, test.value))
		assert.ErrorContains(t, err, test.want)
	}
}

func TestEveryMissingSecretIsNamedAtOnce(t *testing.T) {
	_, err := deploytest.Try(program, set("livePayments", "true"))

	for key := range secretConfig {
		assert.ErrorContains(t, err, key)
	}
}
