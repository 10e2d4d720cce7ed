// This example deploys a store of two pods, each with a volume and a name of its own. The stack config
// "namespace" chooses where, and "storageClass" the class of the volumes.
package main

import (
	"cmp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

// serve keeps the name of the pod that first had the volume, and answers with it.
const serve = `trap exit TERM; test -e /data/index.html || echo $POD_NAME >/data/index.html; httpd -f -h /data -p $PORT & wait`

func main() { pulumi.Run(program) }

func program(ctx *pulumi.Context) error {
	ns := pulumi.String(cmp.Or(config.Get(ctx, "namespace"), "default"))
	image := pulumi.String("busybox:1.37")

	store, err := servicedeploy.New("store", image).
		InNamespace(ns).
		WithCommand("sh", "-c", serve).
		WithReplicas(2).
		WithStorage(servicedeploy.Storage{Size: "1Gi", Class: config.Get(ctx, "storageClass"), MountPath: "/data"}).
		WithHealthCheck("/").
		WithPDB().
		WithRollback().
		DeployAsStatefulSet(ctx)
	if err != nil {
		return err
	}

	ctx.Export("address", store.Address)
	ctx.Export("pods", pulumi.StringArray{store.PodHost(0), store.PodHost(1)})
	return nil
}
