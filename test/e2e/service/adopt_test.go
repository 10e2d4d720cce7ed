//go:build e2e

package service_test

import (
	"errors"
	"testing"
	"time"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pautoscalingv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/autoscaling/v2"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	ppolicyv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/policy/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// legacy declares resources as kubernetesx did. The Service of "api" is an auto-named child of its
// Deployment, and that of "front" is a named child of the stack.
func legacy(s *stack.Stack) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		var all error
		for _, name := range []string{"api", "front"} {
			labels := pulumi.StringMap{"app": pulumi.String(name)}
			selector := pmetav1.LabelSelectorArgs{MatchLabels: labels}
			workload, err := pappsv1.NewDeployment(ctx, name, &pappsv1.DeploymentArgs{Metadata: inNamespace(s), Spec: pappsv1.DeploymentSpecArgs{
				Replicas: pulumi.Int(2), Selector: selector,
				Template: pcorev1.PodTemplateSpecArgs{Metadata: pmetav1.ObjectMetaArgs{Labels: labels}, Spec: pcorev1.PodSpecArgs{
					Containers: pcorev1.ContainerArray{pcorev1.ContainerArgs{Name: pulumi.String("app"), Image: image}},
				}},
			}})
			if err != nil {
				return err
			}
			metadata := inNamespace(s)
			metadata.Annotations = pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")}
			var opts []pulumi.ResourceOption
			if name == "api" {
				opts = append(opts, pulumi.Parent(workload))
			} else {
				metadata.Name = pulumi.String(name)
			}
			all = errors.Join(all,
				errorOf(pcorev1.NewService(ctx, name, &pcorev1.ServiceArgs{Metadata: metadata, Spec: pcorev1.ServiceSpecArgs{
					Type: pulumi.String("NodePort"), Selector: labels, Ports: pcorev1.ServicePortArray{pcorev1.ServicePortArgs{Port: pulumi.Int(3000)}},
				}}, opts...)),
				errorOf(ppolicyv1.NewPodDisruptionBudget(ctx, name+"-pdb", &ppolicyv1.PodDisruptionBudgetArgs{
					Metadata: inNamespace(s), Spec: ppolicyv1.PodDisruptionBudgetSpecArgs{Selector: selector, MinAvailable: pulumi.Int(1)},
				})),
				errorOf(pautoscalingv2.NewHorizontalPodAutoscaler(ctx, name+"-autoscaler", &pautoscalingv2.HorizontalPodAutoscalerArgs{
					Metadata: inNamespace(s), Spec: pautoscalingv2.HorizontalPodAutoscalerSpecArgs{
						MaxReplicas: pulumi.Int(3),
						ScaleTargetRef: pautoscalingv2.CrossVersionObjectReferenceArgs{
							ApiVersion: pulumi.String("apps/v1"), Kind: pulumi.String("Deployment"), Name: workload.Metadata.Name().Elem(),
						},
					},
				})))
		}
		return errors.Join(all, errorOf(pbatchv1.NewJob(ctx, "migrate", &pbatchv1.JobArgs{Metadata: inNamespace(s), Spec: pbatchv1.JobSpecArgs{
			Template: pcorev1.PodTemplateSpecArgs{Spec: pcorev1.PodSpecArgs{
				RestartPolicy: pulumi.String("Never"),
				Containers: pcorev1.ContainerArray{pcorev1.ContainerArgs{Name: pulumi.String("app"), Image: image,
					Command: pulumi.ToStringArray([]string{"true"})}},
			}},
		}})))
	}
}

func TestAdoptionReplacesNothing(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	token := s.Secret("adopted-j0b-s3cret")
	wait := servicedeploy.WaitNever
	recreate := func(b *builder) { b.WithRecreate() }
	adopted := func(command string, changes ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			migrate, err := servicedeploy.New("migrate", image).InNamespace(s.NS()).WithCommand(command).WithWait(wait).AdoptExisting().
				WithEnv("TOKEN", pulumi.ToSecret(pulumi.String(token)).(pulumi.StringOutput)).DeployAsJob(ctx)
			if err != nil {
				return err
			}
			for _, name := range []string{"api", "front"} {
				service, err := web(s, name, name).With(autoscaled(1)).With(changes...).WithPDB().AdoptExisting().DependsOn(migrate).Deploy(ctx)
				if err != nil {
					return err
				}
				ctx.Export(name, service.URL)
			}
			return nil
		}
	}
	identities := func() string {
		return kube.Kubectl(t, "-n", s.Namespace, "get", "deployments,services,jobs,pdb,hpa", "-o",
			"custom-columns=:.kind,:.metadata.name,:.metadata.uid,:.spec.clusterIP,:.spec.ports[0].nodePort,:.spec.scaleTargetRef.name")
	}
	s.Up(legacy(s))
	before := identities()

	require.Empty(t, s.Preview(adopted("true")).Destructive())
	require.Contains(t, s.Fail(adopted("date")).Text, "the adopted Job ran another image or command",
		"a changed Job must not pass without running")
	require.Equal(t, before, identities())

	// A stack that has met the library once is past adoption, so start again for the plain case.
	s, wait = stack.New(t), servicedeploy.WaitByGate
	s.Secret(token)
	s.Up(legacy(s))
	before = identities()
	require.Empty(t, s.Fail(adopted("true", crash)).Destructive())
	require.NotEmpty(t, answer(t, s, "front", "/hostname"), "the adopted pods keep serving through a failed move")
	up := s.Up(adopted("true"))
	require.Empty(t, up.Destructive())
	require.Equal(t, before, identities())
	outputs := s.Outputs()
	for _, service := range kube.List[corev1.Service](t, s.Namespace, "services") {
		name := service.Spec.Selector["app"]
		require.Equal(t, "http://"+service.Name+"."+s.Namespace+".svc.cluster.local:3000", outputs[name].Value)
		requireAnswer(t, s, service.Name, "/", name)
	}
	for _, live := range kube.List[appsv1.Deployment](t, s.Namespace, "deployments") {
		requireReplicas(t, s, live.Name, 2)
	}
	s.RequireSettled()

	require.Equal(t, []string{"replace Job migrate"}, s.Up(adopted("date", recreate)).Destructive())
	require.Equal(t, []string{"date"}, onlyJob(t, s).Spec.Template.Spec.Containers[0].Command)
	s.RequireSettled()
}

func TestAnAdoptionCanMoveToRecreate(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(legacy(s))
	adopted := func(change func(*builder)) pulumi.RunFunc {
		return deploying(web(s, "front", "moved").WithDrainDelay(0).AdoptExisting().With(change))
	}
	strategy := func() appsv1.DeploymentStrategyType {
		return kube.List[appsv1.Deployment](t, s.Namespace, "deployments", "app=front")[0].Spec.Strategy.Type
	}
	require.Contains(t, s.Up(adopted(func(b *builder) { b.WithRecreate() })).Changes, "update Deployment front")
	require.Equal(t, appsv1.RecreateDeploymentStrategyType, strategy())
	requireAnswer(t, s, "front", "/", "moved")
	s.Up(adopted(func(*builder) {}))
	require.Equal(t, appsv1.RollingUpdateDeploymentStrategyType, strategy())
}

func TestCallersKeepTheirPortAfterAnAdoption(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(legacy(s))
	front := func() *builder { return web(s, "front", "moved").WithDrainDelay(5 * time.Second).AdoptExisting() }
	s.Up(deploying(front()))
	requireAnswer(t, s, "front", "/", "moved")
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "front"))
	s.Fail(deploying(front().WithPort(4000).With(crash)))
	s.Up(deploying(front().WithPort(4000).WithServicePort(3000)))
	require.Empty(t, stop().Failures)
}
