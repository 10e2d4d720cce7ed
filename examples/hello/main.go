// This is the program of docs/getting-started.md: one service that says hello.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		hello, err := servicedeploy.New("hello", pulumi.String("busybox:1.37")).
			WithCommand("sh", "-c", `trap exit TERM; echo Hello >/tmp/index.html; httpd -f -h /tmp -p $PORT & wait`).
			WithHealthCheck("/").
			Deploy(ctx)
		if err != nil {
			return err
		}
		ctx.Export("url", hello.URL)
		return nil
	})
}
