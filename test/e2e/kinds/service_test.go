//go:build e2e

package kinds_test

import (
	"errors"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/releases"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestRenamingThePortDropsNoRequest(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	web := func() *builder { return service(s, "web", "1").WithDrainDelay(5 * time.Second) }
	s.Up(asDeployment(web()))
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	s.Fail(asDeployment(web().WithPortName("grpc").With(crash)))
	s.Up(asDeployment(web().WithPortName("grpc").WithAppProtocol("kubernetes.io/h2c")))
	require.Equal(t, "grpc", kube.Get[corev1.Service](t, s.Namespace, "services", "web").Spec.Ports[0].Name)
	s.Up(asDeployment(web()))
	require.Empty(t, stop().Failures)
	require.Empty(t, kube.List[discoveryv1.EndpointSlice](t, s.Namespace, "endpointslices",
		discoveryv1.LabelManagedBy+"=pulumi-servicedeploy"))
}

// A StatefulSet stops its last old pod long before its rollout ends, and that pod is all that the old port leads to.
func TestAStatefulSetAnswersWhileItsPortChangesWhollyAndBack(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	web := func(message string) *builder {
		return service(s, "web", message).WithReplicas(2).WithServicePort(3000).WithDrainDelay(5 * time.Second)
	}
	s.Up(asStatefulSet(web("1").WithPort(4000).WithPortName("web")))
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	s.Up(asStatefulSet(web("2").WithPort(5000)))
	require.Equal(t, "2", kube.Call(t, s.Namespace, "web", "/"))

	client, err := releases.NewClient(kube.Config(t))
	require.NoError(t, err)
	_, err = client.Rollback(t.Context(), releases.Workload{Kind: rollout.KindStatefulSet, Namespace: s.Namespace, Name: "web"},
		releases.Options{})
	require.NoError(t, err)
	require.Equal(t, "1", kube.Call(t, s.Namespace, "web", "/"))
	require.Empty(t, stop().Failures)
}

func TestPortsAndPodSettingsTakeEffect(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Define(t, s.Namespace, kube.Kind{Name: "ServiceMonitor", Group: "monitoring.coreos.com"})
	s.Up(func(ctx *pulumi.Context) error {
		config, err := configmaps.New("config", pulumi.StringMap{"file": pulumi.String("text")}).InNamespace(s.NS()).Deploy(ctx)
		if err != nil {
			return err
		}
		admin := podbuilder.NewContainer("admin", image).WithEnv("PORT", pulumi.String("9901")).WithEnv("MESSAGE", pulumi.String("sidecar")).
			WithPort("console", 9901)
		web := service(s, "web", "main").WithNodePort(30777).WithSidecar(admin).WithExtraPort("admin", 9901).
			WithExtraService("admin", func(extra *corev1.Service) { extra.Spec.Ports = extra.Spec.Ports[1:] }).
			WithHardening().WithUser(1000, 2000).WithFSGroup(3000).WithCapabilities("NET_BIND_SERVICE").
			WithConfigFile("/etc/file", config.Key("file")).WithFileMode(0o440).WithPostStart("/bin/app", "write", "/tmp/hook", "ran").
			WithResources(podbuilder.Resources{EphemeralStorageLimit: "0.5Gi"}).NotOnSameNodeAs("web").WithoutServiceLinks().WithServiceMonitor(nil)
		metrics, err := service(s, "metrics", "").Deploy(ctx)
		return errors.Join(err, asDeployment(web.DependsOn(metrics))(ctx), asDeployment(service(s, "peers", "").WithHeadlessService())(ctx))
	})
	pod := kube.List[corev1.Pod](t, s.Namespace, "pods", "app=web")[0]
	run := func(script string) string { return inPod(t, s, pod.Name, "sh", "-c", script) }
	require.Equal(t, "sidecar", kube.Call(t, s.Namespace, "web-admin", "/"))
	require.Equal(t, "main", run("/bin/app get http://"+pod.Status.HostIP+":30777"))
	require.Equal(t, "ok", run("/bin/app get http://peers:3000/healthz"))
	require.Contains(t, run("/bin/app get http://web-metrics:10254/metrics"), "app_up 1")
	require.Equal(t, "metrics", kube.Kubectl(t, "-n", s.Namespace, "get", "servicemonitor/web", "-o", "jsonpath={.spec.endpoints[0].port}"))
	require.Equal(t, "1000 2000 440 3000 ran", run(`echo $(id -u) $(id -g) $(stat -c "%a %g" /etc/file) $(cat /tmp/hook) $METRICS_PORT`))
	require.Contains(t, run("grep CapBnd /proc/1/status"), "0000000000000400")

	// One node is enough for a release, although no two pods of one may share it.
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "restart", "deployment/web")
	kube.Kubectl(t, "-n", s.Namespace, "rollout", "status", "deployment/web", "--timeout=2m")
}

func TestAnotherScalerKeepsItsCount(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Define(t, s.Namespace, kube.Kind{Name: "Scaler"})
	count := func() int32 { return *kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", "web").Spec.Replicas }
	scaled := func(message string) *builder {
		return service(s, "web", message).WithExternalScaling().WithLabels(pulumi.StringMap{"team": pulumi.String("shop")}).
			WithObject(servicedeploy.Object{APIVersion: "v1", Kind: "ConfigMap", Name: "flags", BeforeWorkload: true,
				Fields: pulumi.Map{"data": pulumi.StringMap{"A": pulumi.String("b")}}}).
			WithObject(servicedeploy.Object{APIVersion: kube.Group(s.Namespace) + "/v1", Kind: "Scaler", Condition: "Ready",
				Fields: pulumi.Map{"spec": pulumi.Map{"most": pulumi.Int(5)}}})
	}
	s.Up(asDeployment(service(s, "web", "1").WithReplicas(2)))

	// The pods roll first, within the same timeout.
	require.Contains(t, s.Fail(asDeployment(scaled("1").WithTimeout(20*time.Second))).Text, "Scaler "+s.Namespace+"/web")
	require.EqualValues(t, 2, count())
	scaler := "scalers." + kube.Group(s.Namespace) + "/web"
	require.Equal(t, "shop", kube.Kubectl(t, "-n", s.Namespace, "get", scaler, "-o", "jsonpath={.metadata.labels.team}"))
	kube.Kubectl(t, "-n", s.Namespace, "patch", scaler, "--subresource=status", "--type=merge", "-p",
		`{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)

	kube.Kubectl(t, "-n", s.Namespace, "scale", "deployment/web", "--replicas=3")
	_, err := s.UpWithPlan(asDeployment(scaled("2")))
	require.NoError(t, err)
	require.EqualValues(t, 3, count())
	require.Equal(t, "b", kube.Get[corev1.ConfigMap](t, s.Namespace, "configmaps", "web-flags").Data["A"])
	s.RequireSettled()
}

func TestAJobRunsAgainForItsSettingsButNotForItsTTL(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// Each pod fails once, and succeeds when it is restarted in place.
	job := func(completions int, ttl time.Duration) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errorOf(servicedeploy.New("import", image).InNamespace(s.NS()).WithVolume(podbuilder.EmptyDir("work")).WithMount("work", "/work").
				WithCommand("sh", "-c", `test -n "$JOB_COMPLETION_INDEX" && test -e /work/tried || { touch /work/tried; exit 1; }`).
				WithParallelism(2, completions).WithRestartOnFailure().WithRetries(6).WithTTL(ttl).DeployAsJob(ctx))
		}
	}
	live := func() batchv1.Job { return kube.List[batchv1.Job](t, s.Namespace, "jobs")[0] }
	s.Up(job(2, time.Hour))
	require.EqualValues(t, 2, live().Status.Succeeded)
	require.Empty(t, s.Up(job(2, 2*time.Hour)).Changes)
	s.Up(job(1, 2*time.Hour))
	require.EqualValues(t, 1, live().Status.Succeeded)
	require.EqualValues(t, 7200, *live().Spec.TTLSecondsAfterFinished)
}

func TestAScopeHoldsASecondCopy(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	other, password := kube.Namespace(t), s.Secret("correct-horse")
	app := func(ctx *pulumi.Context, namespace string, opts ...pulumi.ResourceOption) error {
		login, err := secrets.New("login", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(pulumi.String(namespace)).
			Deploy(ctx, opts...)
		if err != nil {
			return err
		}
		web := service(s, "web", namespace).InNamespace(pulumi.String(namespace)).WithSecret("PASSWORD", login.Key("password"))
		return errorOf(servicedeploy.NewGroup("shop", web).Deploy(ctx, opts...))
	}
	requireRefused(t, s.Fail(func(ctx *pulumi.Context) error {
		return errors.Join(app(ctx, s.Namespace), app(ctx, other))
	}), "servicedeploy.NewScope")
	twice := service(s, "web", "")
	requireRefused(t, s.Fail(func(ctx *pulumi.Context) error {
		return errors.Join(asDeployment(twice)(ctx), asDeployment(twice)(ctx))
	}), "servicedeploy.NewScope")
	s.Up(func(ctx *pulumi.Context) error {
		staging, err := servicedeploy.NewScope(ctx, "second-copy")
		return errors.Join(err, app(ctx, s.Namespace), app(ctx, other, staging))
	})
	for _, namespace := range []string{s.Namespace, other} {
		require.Equal(t, namespace, kube.Call(t, namespace, "web", "/"))
	}
}
