package podbuilder_test

import (
	"fmt"
	"time"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func Example() {
	stack, err := deploytest.Try(func(ctx *pulumi.Context) error {
		redis := podbuilder.NewContainer("redis", pulumi.String("redis:8")).
			WithPort("redis", 6379).
			WithMount("data", "/data").
			WithResources(podbuilder.Resources{CPURequest: "100m", MemoryLimit: "256Mi"}).
			WithReadinessProbe(podbuilder.Exec("redis-cli", "ping").WithDelay(0).WithPeriod(2 * time.Second))
		backup := podbuilder.NewContainer("backup", pulumi.String("registry.example.com/backup:2")).
			WithReadOnlyMount("data", "/data")

		spec, err := podbuilder.New("cache").
			WithContainer(redis).
			WithSidecar(backup).
			WithVolume(podbuilder.EmptyDir("data")).
			DeploymentSpec(1)
		if err != nil {
			return err
		}
		_, err = pappsv1.NewDeployment(ctx, "cache", &pappsv1.DeploymentArgs{Spec: spec})
		return err
	})
	fmt.Println(stack.Resources()[0].Type, err)
	// Output: kubernetes:apps/v1:Deployment <nil>
}

// The final call reports every mistake at once.
func Example_misuse() {
	app := podbuilder.NewContainer("app", pulumi.String("registry.example.com/app:1.4")).
		WithResources(podbuilder.Resources{MemoryLimit: "512m"}).
		WithMount("data", "/data")
	_, err := podbuilder.New("app").WithContainer(app).JobSpec()
	fmt.Println(err)
	// Output:
	// 2 problems:
	//   - pod "app": WithResources: MemoryLimit "512m" is in thousandths of a byte; write "512Mi"
	//   - pod "app": WithMount: no volume is named "data" (the pod has []); add it with WithVolume
}

func ExampleLiteral() {
	fmt.Println(podbuilder.Literal(pulumi.String("echo $(date)")))
	// Output: echo $$(date)
}

func ExamplePod_Placeholder() {
	address := pulumi.String("10.0.0.7").ToStringOutput()
	pod := podbuilder.New("app").WithContainer(podbuilder.NewContainer("app", pulumi.String("registry.example.com/app:1.4")))

	ip := pod.Placeholder(address)
	pod.EditPod(func(spec *corev1.PodSpec) {
		spec.PriorityClassName = "critical"
		spec.HostAliases = []corev1.HostAlias{{IP: ip, Hostnames: []string{"db.internal"}}}
	})

	_, err := pod.Template()
	fmt.Println(err)
	// Output: <nil>
}
