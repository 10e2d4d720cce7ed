package secrets_test

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

var (
	ns    = pulumi.String("prod")
	image = pulumi.String("registry.example.com/api:1.4")
)

func ExampleNew() {
	stack, err := deploytest.Try(func(ctx *pulumi.Context) error {
		db, err := secrets.New("db", pulumi.StringMap{"url": config.RequireSecret(ctx, "dbUrl")}).
			InNamespace(ns).
			Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("api", image).
			InNamespace(ns).
			WithSecret("DATABASE_URL", db.Key("url")).
			Deploy(ctx)
		return err
	}, deploytest.Config(map[string]string{"dbUrl": "postgres://api:hunter2@db/api"}))

	for _, resource := range stack.Resources() {
		if resource.Name == "db" {
			fmt.Println(resource.Type, err)
		}
	}
	// Output: kubernetes:core/v1:Secret <nil>
}

// With a named key type, a key of another Secret does not compile.
func ExampleNew_typedKeys() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		type stripeKey string
		const apiKey stripeKey = "api-key"

		stripe, err := secrets.New("stripe", map[stripeKey]pulumi.StringInput{
			apiKey: config.RequireSecret(ctx, "stripeKey"),
		}).Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("billing", image).WithSecret("STRIPE_KEY", stripe.Key(apiKey)).Deploy(ctx)
		return err
	})
}

func ExampleExisting() {
	_, err := deploytest.Try(func(ctx *pulumi.Context) error {
		db := secrets.Existing(pulumi.String("db-login"), "user", "password")
		_, err := servicedeploy.New("api", image).WithSecret("DB_PASSWORD", db.Key("pass")).Deploy(ctx)
		return err
	})
	fmt.Println(err)
	// Output: service "api": WithSecret("DB_PASSWORD"): Secret "db-login" has no key "pass"; use one of its keys: [password, user]
}

func ExampleNewRegistry() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		login, err := secrets.NewRegistry("pull", secrets.RegistryLogin{
			Server:   pulumi.String("registry.example.com"),
			Username: pulumi.String("ci"),
			Password: config.RequireSecret(ctx, "registryToken"),
		}).Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("api", image).WithImagePullSecret(login).Deploy(ctx)
		return err
	})
}

func ExampleNewTLS() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		pair, err := secrets.NewTLS("api-tls", config.RequireSecret(ctx, "cert"), config.RequireSecret(ctx, "key")).Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("api", image).WithSecretFiles("/etc/tls", pair).Deploy(ctx)
		return err
	})
}

func ExampleFromEnvFile() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		env, err := secrets.FromEnvFile("api-env", "prod.env").Deploy(ctx)
		if err != nil {
			return err
		}
		_, err = servicedeploy.New("api", image).WithSecretEnv(env).Deploy(ctx)
		return err
	})
}

// A variable can be built from a key without the secret ever being in the Deployment.
func ExampleRef() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		db := secrets.Existing(pulumi.String("db-login"), "password")
		_, err := servicedeploy.New("api", image).
			WithEnv("DATABASE_URL", pulumi.String("postgres://api:$(DB_PASSWORD)@db/api")).
			WithSecret("DB_PASSWORD", db.Key("password")).
			WithEnv("PROMPT", podbuilder.Literal(pulumi.String("$(whoami) $$"))).
			Deploy(ctx)
		return err
	})
}
