// The quickstart deploys a Secret, a migration Job, and a web service that starts once the
// migration has run. The stack config "namespace" chooses where; the default is "default".
package main

import (
	"cmp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

func main() { pulumi.Run(program) }

func program(ctx *pulumi.Context) error {
	ns := pulumi.String(cmp.Or(config.Get(ctx, "namespace"), "default"))
	image := pulumi.String("busybox:1.37")

	db, err := secrets.New("db", pulumi.StringMap{"url": pulumi.String("postgres://db/shop")}).
		InNamespace(ns).
		Deploy(ctx)
	if err != nil {
		return err
	}

	migrate, err := servicedeploy.New("migrate", image).
		InNamespace(ns).
		WithCommand("sh", "-c", `test -n "$DATABASE_URL" && echo migrated`).
		WithSecret("DATABASE_URL", db.Key("url")).
		DeployAsJob(ctx)
	if err != nil {
		return err
	}

	web, err := servicedeploy.New("web", image).
		InNamespace(ns).
		WithCommand("sh", "-c", `trap exit TERM; echo "Hello from $POD_NAME" >/tmp/index.html; httpd -f -h /tmp -p $PORT & wait`).
		WithSecret("DATABASE_URL", db.Key("url")).
		WithHealthCheck("/").
		DependsOn(migrate).
		Deploy(ctx)
	if err != nil {
		return err
	}

	ctx.Export("url", web.URL)
	return nil
}
