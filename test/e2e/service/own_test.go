//go:build e2e

package service_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// after registers the ConfigMap "after" behind gate.
func after(ctx *pulumi.Context, s *stack.Stack, gate pulumi.Resource) error {
	metadata := inNamespace(s)
	metadata.Name = pulumi.String("after")
	return errorOf(pcorev1.NewConfigMap(ctx, "after", &pcorev1.ConfigMapArgs{Metadata: metadata}, pulumi.DependsOn([]pulumi.Resource{gate})))
}

func TestGateOnAWorkloadOfTheUsersOwn(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	token := s.Secret("own-w0rkload-s3cret")
	release := func(command ...string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			container := podbuilder.NewContainer("agent", image).WithCommand(command...).WithPort("http", 3000).WithHealthCheck("/healthz")
			// By hand, since podbuilder refuses a Pulumi secret here.
			env := pcorev1.EnvVarArray{pcorev1.EnvVarArgs{Name: pulumi.String("TOKEN"), Value: pulumi.ToSecret(token).(pulumi.StringOutput)}}
			template, err := podbuilder.New("agent").WithContainer(container).Template()
			if err != nil {
				return err
			}
			containers := template.Spec.(pcorev1.PodSpecArgs).Containers.(pcorev1.ContainerArray)
			main := containers[0].(pcorev1.ContainerArgs)
			main.Env = env
			containers[0] = main
			agent, err := servicedeploy.DeployGated(ctx, "agent", pappsv1.NewDaemonSet, &pappsv1.DaemonSetArgs{
				Metadata: inNamespace(s),
				Spec: pappsv1.DaemonSetSpecArgs{
					Selector: pmetav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"app": pulumi.String("agent")}},
					Template: template,
				},
			}, rollout.Options{})
			if err != nil {
				return err
			}
			return after(ctx, s, agent)
		}
	}
	for range 2 {
		failed := s.Fail(release("/bin/app", "exit", "7", "0", "bad $(TOKEN)"))
		require.Contains(t, failed.Text, "exit code 7")
		require.False(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
	}
	s.Up(release("/bin/app"))
	require.True(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
	s.RequireSettled()
}

func TestGateOnACondition(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	group := kube.Define(t, s.Namespace, kube.Kind{Name: "Certificate"}).Group

	release := func(host string, timeout time.Duration) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			metadata := inNamespace(s)
			metadata.Name = pulumi.String("site")
			certificate, err := apiextensions.NewCustomResource(ctx, "site", &apiextensions.CustomResourceArgs{
				ApiVersion: pulumi.String(group + "/v1"), Kind: pulumi.String("Certificate"), Metadata: metadata,
				OtherFields: kubernetes.UntypedArgs{"spec": pulumi.Map{"host": pulumi.String(host)}},
			})
			if err != nil {
				return err
			}
			issued, err := servicedeploy.AwaitCondition(ctx, "issued", certificate,
				servicedeploy.Condition{Type: "Ready", Options: rollout.Options{Timeout: timeout}})
			if err != nil {
				return err
			}
			return after(ctx, s, issued)
		}
	}
	issue := func(generation int) {
		kube.Kubectl(t, "-n", s.Namespace, "patch", "certificates."+group, "site", "--subresource=status", "--type=merge", "-p",
			fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":"True","observedGeneration":%d}]}}`, generation))
	}
	require.Contains(t, s.Fail(release("a", 3*time.Second)).Text, "Timeout")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
	issue(1)
	s.Up(release("a", time.Minute))
	require.True(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
	require.Contains(t, s.Fail(release("b", 3*time.Second)).Text, "Timeout", "the condition is of the old generation")
	issue(2)
	s.Up(release("b", time.Minute))
}
