//go:build e2e

// Command plainquickstart declares the Secret, Job, Deployment and Service of examples/quickstart
// without this library.
//
// The resources are declared in package main, as there. Any package that does so takes seconds to
// compile, so a main that only called another package would rebuild unfairly fast.
package main

import (
	"cmp"
	"encoding/base64"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/plain"
)

func main() { pulumi.Run(program) }

func program(ctx *pulumi.Context) error {
	ns := pulumi.String(cmp.Or(config.Get(ctx, "namespace"), "default"))
	const image = "busybox:1.37"

	labels := plain.Labels("db")
	labels["servicedeploy/version"] = pulumi.String("true")
	db, err := pcorev1.NewSecret(ctx, "db", &pcorev1.SecretArgs{
		Metadata:  pmetav1.ObjectMetaArgs{Namespace: ns, Labels: labels},
		Type:      pulumi.String("Opaque"),
		Immutable: pulumi.Bool(true),
		Data:      pulumi.StringMap{"url": pulumi.String(base64.StdEncoding.EncodeToString([]byte("postgres://db/shop")))},
	})
	if err != nil {
		return err
	}
	url := pcorev1.EnvVarArgs{
		Name: pulumi.String("DATABASE_URL"),
		ValueFrom: pcorev1.EnvVarSourceArgs{
			SecretKeyRef: pcorev1.SecretKeySelectorArgs{Name: db.Metadata.Name(), Key: pulumi.String("url")},
		},
	}

	pod := plain.PodSpec(plain.Container("migrate", image, []string{"sh", "-c", `test -n "$DATABASE_URL" && echo migrated`}, url))
	pod.RestartPolicy = pulumi.String("Never")
	migrate, err := pbatchv1.NewJob(ctx, "migrate", &pbatchv1.JobArgs{
		Metadata: pmetav1.ObjectMetaArgs{Namespace: ns, Labels: plain.JobLabels("migrate")},
		Spec: pbatchv1.JobSpecArgs{
			BackoffLimit: pulumi.Int(0),
			Template:     pcorev1.PodTemplateSpecArgs{Metadata: pmetav1.ObjectMetaArgs{Labels: plain.JobLabels("migrate")}, Spec: pod},
		},
	})
	if err != nil {
		return err
	}

	afterMigration := pulumi.DependsOn([]pulumi.Resource{migrate})
	serve := []string{"sh", "-c", `trap exit TERM; echo "Hello from $POD_NAME" >/tmp/index.html; httpd -f -h /tmp -p $PORT & wait`}
	web := plain.Server("web", image, serve, "/", url)
	if _, err := pappsv1.NewDeployment(ctx, "web", plain.DeploymentArgs(ns, "web", web), afterMigration); err != nil {
		return err
	}
	ctx.Export("url", pulumi.Sprintf("http://web.%s.svc.cluster.local:%d", ns, plain.Port))
	_, err = pcorev1.NewService(ctx, "web", plain.ServiceArgs(ns, "web", nil), afterMigration)
	return err
}
