package plain

import (
	"cmp"
	"encoding/base64"

	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

// Quickstart declares the Secret, Job, Deployment and Service of examples/quickstart.
func Quickstart(ctx *pulumi.Context) error {
	ns := pulumi.String(cmp.Or(config.Get(ctx, "namespace"), "default"))
	const image = "busybox:1.37"

	db, err := corev1.NewSecret(ctx, "db", &corev1.SecretArgs{
		Metadata:  metav1.ObjectMetaArgs{Namespace: ns, Labels: labels("db")},
		Type:      pulumi.String("Opaque"),
		Immutable: pulumi.Bool(true),
		Data:      pulumi.StringMap{"url": pulumi.String(base64.StdEncoding.EncodeToString([]byte("postgres://db/shop")))},
	})
	if err != nil {
		return err
	}
	url := corev1.EnvVarArgs{
		Name:      pulumi.String("DATABASE_URL"),
		ValueFrom: corev1.EnvVarSourceArgs{SecretKeyRef: corev1.SecretKeySelectorArgs{Name: db.Metadata.Name(), Key: pulumi.String("url")}},
	}

	pod := podSpec(container("migrate", image, []string{"sh", "-c", `test -n "$DATABASE_URL" && echo migrated`}, url))
	pod.RestartPolicy = pulumi.String("Never")
	migrate, err := batchv1.NewJob(ctx, "migrate", &batchv1.JobArgs{
		Metadata: metav1.ObjectMetaArgs{Namespace: ns, Labels: jobLabels("migrate")},
		Spec: batchv1.JobSpecArgs{
			BackoffLimit: pulumi.Int(0),
			Template:     corev1.PodTemplateSpecArgs{Metadata: metav1.ObjectMetaArgs{Labels: jobLabels("migrate")}, Spec: pod},
		},
	})
	if err != nil {
		return err
	}

	afterMigration := pulumi.DependsOn([]pulumi.Resource{migrate})
	serve := []string{"sh", "-c", `trap exit TERM; echo "Hello from $POD_NAME" >/tmp/index.html; httpd -f -h /tmp -p $PORT & wait`}
	if _, err := appsv1.NewDeployment(ctx, "web", deploymentArgs(ns, "web", server("web", image, serve, "/", url)), afterMigration); err != nil {
		return err
	}
	ctx.Export("url", pulumi.Sprintf("http://web.%s.svc.cluster.local:%d", ns, port))
	_, err = corev1.NewService(ctx, "web", serviceArgs(ns, "web", nil), afterMigration)
	return err
}
