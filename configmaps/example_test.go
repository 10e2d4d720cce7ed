package configmaps_test

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func ExampleNew() {
	stack, err := deploytest.Try(func(ctx *pulumi.Context) error {
		settings, err := configmaps.New("settings", pulumi.StringMap{
			"level":    pulumi.String("info"),
			"app.toml": pulumi.String("workers = 4\n"),
		}).Deploy(ctx)
		if err != nil {
			return err
		}
		app := podbuilder.NewContainer("app", pulumi.String("registry.example.com/app:1.4")).
			WithConfig("LOG_LEVEL", settings.Key("level")).
			WithConfigFile("/etc/app/app.toml", settings.Key("app.toml"))

		_, err = podbuilder.New("app").WithContainer(app).Template()
		return err
	})
	fmt.Print(stack.YAML(), err)
	// Output:
	// apiVersion: v1
	// data:
	//   app.toml: |
	//     workers = 4
	//   level: info
	// immutable: true
	// kind: ConfigMap
	// metadata:
	//   labels:
	//     app.kubernetes.io/instance: settings
	//     app.kubernetes.io/managed-by: pulumi-servicedeploy
	//     app.kubernetes.io/name: settings
	//     servicedeploy/version: "true"
	//   name: settings-00000000
	// <nil>
}
