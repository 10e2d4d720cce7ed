package deploytest_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func program(ctx *pulumi.Context) error {
	_, err := servicedeploy.New("api", pulumi.String("registry.example.com/api:1.4")).WithReplicas(3).Deploy(ctx)
	return err
}

func database(ctx *pulumi.Context) error {
	_, err := secrets.New("db", pulumi.StringMap{"password": pulumi.String("hunter2")}).Deploy(ctx)
	return err
}

func TestAPIHasThreeReplicas(t *testing.T) {
	stack := deploytest.Run(t, program)
	api := deploytest.Get[appsv1.Deployment](t, stack, "api")
	assert.EqualValues(t, 3, *api.Spec.Replicas)
}

func TestDatabaseMatchesItsGoldenFile(t *testing.T) {
	want, err := os.ReadFile("testdata/database.yaml")
	require.NoError(t, err)
	assert.Equal(t, string(want), deploytest.Run(t, database).YAML())
}

func TestPreviewBeforeTheImageIsBuilt(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		_, err := servicedeploy.New("api", deploytest.Unknown()).Deploy(ctx)
		return err
	}, deploytest.Preview())
	api := deploytest.Get[appsv1.Deployment](t, stack, "api")
	assert.Equal(t, deploytest.Unresolved, api.Spec.Template.Spec.Containers[0].Image)
}

func ExampleStack_YAML() {
	stack, err := deploytest.Try(database)
	fmt.Print(stack.YAML(), err)
	// Output:
	// apiVersion: v1
	// data:
	//   password: '[secret]'
	// immutable: true
	// kind: Secret
	// metadata:
	//   labels:
	//     app.kubernetes.io/instance: db
	//     app.kubernetes.io/managed-by: pulumi-servicedeploy
	//     app.kubernetes.io/name: db
	//     servicedeploy/version: "true"
	//   name: db-00000000
	// type: Opaque
	// <nil>
}
