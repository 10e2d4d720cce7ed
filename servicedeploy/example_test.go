package servicedeploy_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const ns = pulumi.String("shop")

// show stands in for pulumi.Run, and prints the Kubernetes resources that program creates.
func show(program pulumi.RunFunc) {
	stack, err := deploytest.Try(program, deploytest.Config(map[string]string{"dbUrl": "postgres://db/shop", "monopod": "true"}))
	if err != nil {
		fmt.Println(err)
	}
	for _, resource := range stack.Resources() {
		if strings.HasPrefix(resource.Type, "kubernetes:") {
			fmt.Println(short(resource.URN))
		}
	}
}

func Example() {
	show(func(ctx *pulumi.Context) error {
		cfg := config.New(ctx, "")
		db, err := secrets.New("db", pulumi.StringMap{"url": cfg.RequireSecret("dbUrl")}).
			InNamespace(ns).
			Deploy(ctx)
		if err != nil {
			return err
		}

		migrate, err := servicedeploy.New("migrate", image).
			InNamespace(ns).
			WithCommand("./migrate", "up").
			WithSecret("DATABASE_URL", db.Key("url")).
			DeployAsJob(ctx)
		if err != nil {
			return err
		}

		api, err := servicedeploy.New("api", image).
			InNamespace(ns).
			WithPort(4000).
			WithSecret("DATABASE_URL", db.Key("url")).
			WithHealthCheck("/healthz").
			WithResources(podbuilder.Resources{CPURequest: "250m", MemoryLimit: "512Mi"}).
			WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 10, CPUPercent: 60}).
			WithPDB().
			DependsOn(migrate).
			Deploy(ctx)
		if err != nil {
			return err
		}
		ctx.Export("url", api.URL)
		return nil
	})
	// Unordered output:
	// Secret db
	// Job migrate
	// Deployment api
	// Service api
	// HorizontalPodAutoscaler api-autoscaler
	// PodDisruptionBudget api-pdb
}

func ExampleServiceDeployment_Deploy_misuse() {
	_, err := servicedeploy.New("api", image).
		WithPort(70000).
		WithResources(podbuilder.Resources{MemoryLimit: "512m"}).
		Deploy(nil)
	fmt.Println(err)
	// Output:
	// 3 problems:
	//   - service "api": WithResources: MemoryLimit "512m" is in thousandths of a byte; write "512Mi"
	//   - service "api": WithPort: 70000 is not a port; pass a number from 1 to 65535
	//   - service "api": Deploy: the context is nil; pass the one that pulumi.Run gave you
}

func ExampleServiceDeployment_With() {
	show(func(ctx *pulumi.Context) error {
		production := func(s *servicedeploy.ServiceDeployment) {
			s.InNamespace(ns).WithReplicas(2).WithPDB().WithMetrics().SpreadOverNodes().WithHardening()
		}
		_, err := servicedeploy.New("api", image).With(production).WithReplicas(4).Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment api
	// Service api
	// PodDisruptionBudget api-pdb
}

func ExampleServiceDeployment_EditPod() {
	show(func(ctx *pulumi.Context) error {
		priority := pulumi.String("high").ToStringOutput()
		api := servicedeploy.New("api", image)
		class := api.Placeholder(priority)
		api.EditPod(func(pod *corev1.PodSpec) { pod.PriorityClassName = class })
		_, err := api.AsWorker().Deploy(ctx)
		return err
	})
	// Output: Deployment api
}

func ExampleServiceDeployment_DeployAsJob() {
	show(func(ctx *pulumi.Context) error {
		proxy := podbuilder.NewContainer("proxy", image).WithPort("db", 5432).WithStartupProbe(podbuilder.TCP())
		migrate, err := servicedeploy.New("migrate", image).
			WithCommand("./migrate", "up").
			WithSidecar(proxy).
			WithRetries(2).
			WithDeadline(15 * time.Minute).
			DeployAsJob(ctx)
		if err == nil {
			ctx.Export("migrated", migrate.Ready)
		}
		return err
	})
	// Output: Job migrate
}

func ExampleServiceDeployment_DeployAsCronJob() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("report", image).
			WithCommand("./report").
			DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "0 6 * * MON", TimeZone: "Europe/Berlin"})
		return err
	})
	// Output: CronJob report
}

func ExampleServiceDeployment_WithStorage() {
	show(func(ctx *pulumi.Context) error {
		db, err := servicedeploy.New("db", image).
			WithStorage(servicedeploy.Storage{Size: "10Gi", Class: "fast", MountPath: "/data"}).
			Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("backup", image).
			WithStorage(servicedeploy.Storage{ExistingClaim: db.ClaimNames["data"], MountPath: "/data"}).
			OnSameNodeAs("db").
			DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "@daily"})
		return err
	})
	// Unordered output:
	// Deployment db
	// Service db
	// PersistentVolumeClaimPatch db-data
	// ConfigMap db-data-claim-owner
	// CronJob backup
}

func ExampleServiceDeployment_WithIngress() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("api", image).
			WithIngress(servicedeploy.Ingress{
				Hosts: pulumi.ToStringArray([]string{"shop.example.com"}),
				Class: "nginx",
				TLS:   secrets.Existing[string](pulumi.String("shop-tls")),
			}).
			AllowFrom("web", "report").
			AllowFromNamespace(pulumi.String("ingress-nginx")).
			Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment api
	// Service api
	// Ingress api
	// NetworkPolicy api
}

func ExampleServiceDeployment_WithIdentity() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("watcher", image).
			AsWorker().
			WithHardening().
			WithIdentity(servicedeploy.Identity{
				Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch"}}},
			}).
			Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment watcher
	// ServiceAccount watcher
	// Role watcher
	// RoleBinding watcher
}

func ExampleServiceDeployment_AdoptExisting() {
	show(func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("api", image).InNamespace(ns).WithPDB().AdoptExisting().Deploy(ctx)
		return err
	})
	// Unordered output:
	// Deployment api
	// Service api
	// PodDisruptionBudget api-pdb
}

func ExampleGroup() {
	show(func(ctx *pulumi.Context) error {
		cfg := config.New(ctx, "")
		group := servicedeploy.NewGroup("shop").AsMonopod(cfg.GetBool("monopod")).Suspended(cfg.GetBool("asleep"))
		api := group.Add(servicedeploy.New("api", image).InNamespace(ns).WithHealthCheck("/healthz"))
		web := group.Add(servicedeploy.New("web", image).InNamespace(ns).WithEnv("API_URL", api.URL()).After(api))

		shop, err := group.Deploy(ctx)
		if err != nil {
			return err
		}
		ctx.Export("url", shop.Member(web).URL)
		return nil
	})
	// Unordered output:
	// Deployment shop
	// Service api
	// Service web
}

func ExampleDeployGated() {
	show(func(ctx *pulumi.Context) error {
		spec, err := podbuilder.New("cache").WithContainer(podbuilder.NewContainer("cache", image)).DeploymentSpec(1)
		if err != nil {
			return err
		}
		cache, err := servicedeploy.DeployGated(ctx, "cache", pappsv1.NewDeployment,
			&pappsv1.DeploymentArgs{Spec: spec}, rollout.Options{})
		if err == nil {
			ctx.Export("ready", cache.Ready)
		}
		return err
	})
	// Output: Deployment cache
}

func ExampleAwaitCondition() {
	show(func(ctx *pulumi.Context) error {
		certificate, err := apiextensions.NewCustomResource(ctx, "site", &apiextensions.CustomResourceArgs{
			ApiVersion: pulumi.String("cert-manager.io/v1"), Kind: pulumi.String("Certificate"),
		})
		if err != nil {
			return err
		}
		issued, err := servicedeploy.AwaitCondition(ctx, "issued", certificate,
			servicedeploy.Condition{Type: "Ready"})
		if err == nil {
			ctx.Export("issued", issued.Ready)
		}
		return err
	})
	// Output: Certificate site
}

func ExampleAwaitRollout() {
	show(func(ctx *pulumi.Context) error {
		db, err := servicedeploy.AwaitRollout(ctx, "db", servicedeploy.Rollout{
			Kind: rollout.KindStatefulSet, Namespace: pulumi.String("data"), Name: pulumi.String("postgres"),
		})
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("api", image).AsWorker().DependsOn(db).Deploy(ctx)
		return err
	})
	// Output: Deployment api
}

// A renamed service keeps its URNs through its logical name, and its data by mounting the old claim.
func ExampleServiceDeployment_WithStorage_renamed() {
	show(func(ctx *pulumi.Context) (err error) {
		_, err = servicedeploy.New("store", image).
			WithLogicalName("db").
			WithStorage(servicedeploy.Storage{ExistingClaim: pulumi.String("db-data"), MountPath: "/data"}).
			Deploy(ctx)
		return err
	})
	// Output:
	// Deployment db
	// Service db
}
