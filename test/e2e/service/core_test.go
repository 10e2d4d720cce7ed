//go:build e2e

package service_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"testing"
	"time"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestSecretJobAndService(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// The token's dollars are doubled on the way, so only its end is sure to stay as it is.
	password, token := s.Secret("c0rrect-h0rse-battery"), "inline-$$-"+s.Secret("t0ken-value")
	program := func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
		if err != nil {
			return err
		}
		// Its UID is not known in a preview until it exists.
		account, err := pcorev1.NewServiceAccount(ctx, "unrelated", &pcorev1.ServiceAccountArgs{Metadata: inNamespace(s)})
		if err != nil {
			return err
		}
		migrate, err := servicedeploy.New("migrate", image).InNamespace(s.NS()).
			WithCommand("/bin/app", "exit", "0", "1s").WithSecret("PASSWORD", db.Key("password")).DeployAsJob(ctx)
		if err != nil {
			return err
		}
		api, err := web(s, "api", "hello").WithPort(4000).
			WithEnv("A_URL", pulumi.Sprintf("postgres://app:$(PASSWORD)@$(Z_HOST)/%s",
				account.ID().ApplyT(func(pulumi.ID) string { return "shop" }))).
			WithEnv("Z_HOST", account.ID().ApplyT(func(pulumi.ID) string { return "db" }).(pulumi.StringOutput)).
			WithEnv("EMPTY", pulumi.String("")).
			WithSecret("PASSWORD", db.Key("password")).
			WithResources(podbuilder.Resources{CPURequest: "0.005", MemoryLimit: "0.0625Gi"}).
			WithMetrics().WithPDB().SpreadOverNodes().SpreadOverZones().DependsOn(migrate, nil).Deploy(ctx)
		if err != nil {
			return err
		}
		ctx.Export("url", api.URL)
		ctx.Export("ready", api.Ready)
		return deploying(web(s, "inline", "").WithEnv("TOKEN",
			podbuilder.Literal(pulumi.ToSecret(pulumi.String(token)).(pulumi.StringOutput))))(ctx)
	}

	preview := s.Preview(program)
	require.Contains(t, preview.Text, "http://api."+s.Namespace+".svc.cluster.local:4000")
	require.Contains(t, preview.Text, "PROMETHEUS_METRICS", "known values stay visible beside unknown ones")
	up := s.Up(program)
	require.Equal(t, true, s.Outputs()["ready"].Value)
	require.Equal(t, "hello", answer(t, s, "api", "/"))
	require.Equal(t, "postgres://app:"+password+"@db/shop", answer(t, s, "api", "/env/A_URL"))
	require.Equal(t, token, answer(t, s, "inline", "/env/TOKEN"))
	require.Equal(t, answer(t, s, "api", "/hostname"), answer(t, s, "api", "/env/POD_NAME"))
	require.False(t, deployment(t, s, "api").CreationTimestamp.Before(onlyJob(t, s).Status.CompletionTime),
		"the service started before its migration ended")
	s.RequireSettled()

	digest := sha256.Sum256([]byte(password))
	visible := preview.Text + up.Text + s.StoredState() +
		kube.Kubectl(t, "-n", s.Namespace, "get", "secrets,deployments,jobs,pods,services", "-o", "jsonpath={..annotations}")
	require.Contains(t, visible, "ciphertext")
	for _, leak := range []string{password, base64.StdEncoding.EncodeToString([]byte(password)), hex.EncodeToString(digest[:4]),
		"t0ken-value"} {
		require.NotContains(t, visible, leak)
	}

	s.Destroy()
	kube.Eventually(t, "the pods are gone", func() bool { return len(kube.List[corev1.Pod](t, s.Namespace, "pods")) == 0 })
}

// Each step changes most options at once, and the last goes back to the first.
func TestAnyChangeAppliesToARunningService(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	quick := func(probe podbuilder.Probe) podbuilder.Probe { return probe.WithDelay(0).WithPeriod(time.Second) }
	sidecar := podbuilder.NewContainer("side", image).WithCommand("/bin/app", "idle")
	plain := func() *builder { return web(s, "api", "plain").WithEnv("X", pulumi.String("text")) }
	steps := []struct {
		message string
		service *builder
	}{
		{"plain", plain()},
		{"recreated", web(s, "api", "recreated").WithPort(8080).WithServicePort(80).WithRecreate().WithReplicas(2).
			WithFieldEnv("X", "status.podIP").
			WithReadinessProbe(quick(podbuilder.TCP())).WithLivenessProbe(podbuilder.Exec("true")).WithPDBMinAvailable(1).
			WithServiceType(corev1.ServiceTypeLoadBalancer).WithExtraUDPPort("dns", 5353).WithSidecar(sidecar).WithMetrics().
			WithVolume(podbuilder.EmptyDir("scratch")).WithMount("scratch", "/scratch").WithLabels(pulumi.StringMap{"team": pulumi.String("a")})},
		{"hardened", web(s, "api", "hardened").WithPort(5353).WithExtraPort("admin", 8080).WithEnv("X", pulumi.String("")).
			WithRollingUpdate(0, 1).
			WithProbePort(9000).WithPDB().WithServiceType(corev1.ServiceTypeNodePort).
			WithNativeSidecar(sidecar).WithHardening().WithIdentity(servicedeploy.Identity{}).WithTimeout(time.Hour).WithSync(servicedeploy.Sync{}).
			WithTolerations(corev1.Toleration{Operator: corev1.TolerationOpExists}).AllowFrom("web")},
		{"", web(s, "api", "").AsWorker().WithProbePort(9000)},
		{"plain", plain()},
	}
	var uid, ip string
	for i, step := range steps {
		result := s.Up(deploying(step.service))
		require.NotContains(t, result.Changes, "replace Deployment api")
		if step.message == "" {
			require.False(t, kube.Exists(t, s.Namespace, "services", "api"))
			ip = ""
			continue
		}
		requireAnswer(t, s, "api", "/", step.message)
		if i > 0 {
			require.Equal(t, uid, string(deployment(t, s, "api").UID))
		}
		if ip != "" {
			require.Equal(t, ip, clusterIP(t, s, "api"))
			s.RequireSettled()
		}
		uid, ip = string(deployment(t, s, "api").UID), clusterIP(t, s, "api")
	}
	require.Nil(t, deployment(t, s, "api").Spec.Template.Spec.AutomountServiceAccountToken)
	require.Empty(t, deployment(t, s, "api").Spec.Template.Spec.ServiceAccountName)

	s.Up(func(ctx *pulumi.Context) error {
		api, err := plain().WithAutoNaming().WithResources(tiny).
			WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 2, CPUPercent: 50}).Deploy(ctx)
		if err == nil {
			ctx.Export("url", api.URL)
		}
		return err
	})
	services := kube.List[corev1.Service](t, s.Namespace, "services")
	require.Len(t, services, 1)
	require.Regexp(t, `^api-[0-9a-f]{8}$`, services[0].Name)
	require.Equal(t, "http://"+services[0].Name+"."+s.Namespace+".svc.cluster.local:3000", s.Outputs()["url"].Value)
	requireAnswer(t, s, services[0].Name, "/", "plain")
}

func TestSecretInAnotherNamespaceFailsThePreview(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	// The service is left to the provider's namespace, which only the engine knows.
	url := s.Secret("postgres://elsewhere")
	_, err := s.TryPreview(func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"url": pulumi.String(url)}).InNamespace(s.NS()).Deploy(ctx)
		if err != nil {
			return err
		}
		return errorOf(servicedeploy.New("api", image).WithSecret("URL", db.Key("url")).Deploy(ctx))
	})
	require.ErrorContains(t, err, `Secret "db" is in namespace "`+s.Namespace+`", but the pod is in "default"`)
}
