//go:build e2e

package sync

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const (
	projectName = "drift"
	password    = "correct-horse-battery"
)

// program is what the test binary runs when Pulumi starts it. A project on disk, and not an inline
// program, because the example command needs one.
func program(ctx *pulumi.Context) error {
	namespace := pulumi.String(config.Require(ctx, "namespace"))
	db, err := secrets.New("db", pulumi.StringMap{"password": config.RequireSecret(ctx, "password")}).InNamespace(namespace).Deploy(ctx)
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(config.Require(ctx, "services")) {
		if name == "plain" {
			if err := plainDeployment(ctx); err != nil {
				return err
			}
			continue
		}
		service := servicedeploy.New(name, pulumi.String("localhost:5000/app:1")).
			InNamespace(namespace).
			WithEnv("MESSAGE", pulumi.String("hello"+config.Get(ctx, name))).
			WithDrainDelay(0).
			WithSync(servicedeploy.Sync{})
		switch name {
		case "api":
			service.WithSecret("PASSWORD", db.Key("password"))
		case "scaled":
			service.WithResources(podbuilder.Resources{CPURequest: "1m"}).
				WithAutoscaling(servicedeploy.Autoscaling{MaxReplicas: 3, CPUPercent: 50})
		}
		if _, err := service.Deploy(ctx); err != nil {
			return err
		}
	}
	return nil
}

// plainDeployment is a user's own: it has no patchForce, and an explicit provider.
func plainDeployment(ctx *pulumi.Context) error {
	provider, err := kubernetes.NewProvider(ctx, "explicit",
		&kubernetes.ProviderArgs{Namespace: pulumi.String(config.Require(ctx, "namespace"))})
	if err != nil {
		return err
	}
	labels := pulumi.StringMap{"app": pulumi.String("plain")}
	_, err = pappsv1.NewDeployment(ctx, "plain", &pappsv1.DeploymentArgs{
		Metadata: pmetav1.ObjectMetaArgs{
			Name: pulumi.String("plain"), Annotations: pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")},
		},
		Spec: pappsv1.DeploymentSpecArgs{
			Replicas: pulumi.Int(1),
			Selector: pmetav1.LabelSelectorArgs{MatchLabels: labels},
			Template: pcorev1.PodTemplateSpecArgs{
				Metadata: pmetav1.ObjectMetaArgs{Labels: labels},
				Spec: pcorev1.PodSpecArgs{
					Containers: pcorev1.ContainerArray{
						pcorev1.ContainerArgs{Name: pulumi.String("app"), Image: pulumi.String("localhost:5000/app:1")},
					},
				},
			},
		},
	}, pulumi.Provider(provider))
	return err
}

// project is a deployed stack. Its Stack is the plain Automation API, as the drift package gets it.
type project struct {
	auto.Stack
	harness        *stack.Stack
	t              *testing.T
	dir, namespace string
}

func deploy(t *testing.T, services string) project {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "Pulumi.yaml")
	require.NoError(t, os.WriteFile(file,
		fmt.Appendf(nil, "name: %s\nruntime: {name: go, options: {binary: %q}}\n", projectName, self), 0o600))

	s := stack.New(t, stack.FromProject(file))
	s.Configure("namespace", s.Namespace)
	s.Configure("services", services)
	s.ConfigureSecrets(map[string]string{"password": password})
	s.Up(nil)
	return project{Stack: s.Auto, harness: s, t: t, dir: s.Auto.Workspace().WorkDir(), namespace: s.Namespace}
}

func (p project) kubectl(args ...string) {
	p.t.Helper()
	kube.Kubectl(p.t, append([]string{"-n", p.namespace}, args...)...)
}

func (p project) deployment(name string) *appsv1.Deployment {
	p.t.Helper()
	return kube.Get[appsv1.Deployment](p.t, p.namespace, "deployments", name)
}

// env returns the path and the value of a service's variable.
func (p project) env(service, name string) (path, value string) {
	p.t.Helper()
	for i, variable := range p.deployment(service).Spec.Template.Spec.Containers[0].Env {
		if variable.Name == name {
			return fmt.Sprintf("spec.template.spec.containers[0].env[%d]", i), variable.Value
		}
	}
	p.t.Fatalf("%s has no variable %s", service, name)
	return "", ""
}

func (p project) message(service string) string {
	p.t.Helper()
	_, value := p.env(service, "MESSAGE")
	return value
}

func (p project) state() string {
	p.t.Helper()
	state, err := p.Export(p.t.Context())
	require.NoError(p.t, err)
	return string(state.Deployment)
}

// lock leaves the file that a running update holds.
func (p project) lock() (unlock func()) {
	p.t.Helper()
	backend := strings.TrimPrefix(p.Workspace().GetEnvVars()["PULUMI_BACKEND_URL"], "file://")
	path := filepath.Join(backend, ".pulumi", "locks", "organization", projectName, p.Name(), "test.json")
	require.NoError(p.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(p.t, os.WriteFile(path, []byte(`{"pid":1,"username":"ci"}`), 0o600))
	unlock = func() { require.NoError(p.t, os.RemoveAll(path)) }
	p.t.Cleanup(unlock)

	_, err := p.Refresh(p.t.Context())
	require.True(p.t, auto.IsConcurrentUpdateError(err), "Pulumi must take the file for a lock: %v", err)
	return unlock
}
