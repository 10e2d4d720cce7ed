package servicedeploy_test

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

func ExampleServiceDeployment_DeployAsStatefulSet() {
	show(func(ctx *pulumi.Context) error {
		db := servicedeploy.New("db", image).
			WithPort(5432).
			WithPortName("tcp-postgres").
			WithReplicas(3).
			WithStorage(servicedeploy.Storage{Size: "10Gi", MountPath: "/var/lib/db"}).
			WithReadinessProbe(podbuilder.TCP()).
			WithRollback()
		db.WithEnv("PRIMARY", db.PodHost(0))
		deployed, err := db.DeployAsStatefulSet(ctx)
		if err == nil {
			ctx.Export("db", deployed.Address)
		}
		return err
	})
	// Unordered output:
	// ConfigMap db-release
	// Service db
	// Service db-headless
	// StatefulSet db
}

func ExampleServiceDeployment_DeployAsDaemonSet() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("logs", image).
			WithPort(9100).
			WithHostPort("http", 9100).
			WithVolume(podbuilder.HostPath("logs", "/var/log")).
			WithReadOnlyMount("logs", "/var/log").
			WithTolerations(corev1.Toleration{Operator: corev1.TolerationOpExists}).
			DeployAsDaemonSet(ctx)
		return err
	})
	// Unordered output:
	// DaemonSet logs
	// Service logs
}

func ExampleServiceDeployment_WithExtraService() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("api", image).
			WithPortName("grpc").
			WithSidecar(podbuilder.NewContainer("proxy", image).WithPort("admin", 9901)).
			WithExtraPort("admin", 9901).
			WithExtraService("external", func(service *corev1.Service) {
				service.Spec.Type, service.Spec.Ports = corev1.ServiceTypeLoadBalancer, service.Spec.Ports[:1]
			}).
			WithIngress(servicedeploy.Ingress{
				Name:  "staff",
				Hosts: pulumi.ToStringArray([]string{"staff.example.com"}),
				Paths: []servicedeploy.Path{{Path: "/stats", Port: "admin"}, {Path: "/login", Exact: true}},
			}).
			Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment api
	// Ingress api-staff
	// Service api
	// Service api-external
}

func ExampleServiceDeployment_WithObject() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("mailer", image).
			AsWorker().
			WithExternalScaling().
			WithObject(servicedeploy.Object{
				APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject", Condition: "Ready",
				Fields: pulumi.ToMap(map[string]any{"spec": map[string]any{
					"scaleTargetRef": map[string]any{"name": "mailer"},
					"triggers": []any{map[string]any{
						"type": "redis", "metadata": map[string]any{"address": "queue:6379", "listName": "mail"},
					}},
				}}),
			}).
			Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment mailer
	// ScaledObject mailer
}

func ExampleNewScope() {
	show(func(ctx *pulumi.Context) error {
		for _, team := range []string{"red", "blue"} {
			scope, err := servicedeploy.NewScope(ctx, team)
			if err != nil {
				return err
			}
			if _, err := servicedeploy.New("api", image).InNamespace(pulumi.String(team)).Deploy(ctx, scope); err != nil {
				return err
			}
		}
		return nil
	})
	// Unordered output:
	// Deployment api
	// Deployment api
	// Service api
	// Service api
}
