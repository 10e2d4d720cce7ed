package main

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

// job starts a Job or a CronJob. The commands in this file are those of the stand-in image.
func (p *platform) job(name string) *servicedeploy.ServiceDeployment {
	return p.workload(name).
		WithDeadline(10 * time.Minute).
		Suspended(p.mode == suspended)
}

// database holds what a service waits for before it uses the database.
type database struct {
	migrated, seeded pulumi.Resource
}

func (p *platform) prepareDatabase(ctx *pulumi.Context) (database, error) {
	migrate, err := p.job("migrate").
		WithCommand("app", "exit", "0", "migrated").
		WithSecret("DATABASE_URL", p.secrets.database.Key(ownerURL)).
		DeployAsJob(ctx)
	if err != nil {
		return database{}, err
	}
	seed, err := p.job("seed").
		WithCommand("app", "exit", "0", "seeded").
		WithSecret("DATABASE_URL", p.secrets.database.Key(appURL)).
		DependsOn(migrate).
		DeployAsJob(ctx)
	if err != nil {
		return database{}, err
	}
	return database{migrated: migrate, seeded: seed}, nil
}

// deploySmokeTest fails the update unless each release of the gateway answers through its Service.
func (p *platform) deploySmokeTest(ctx *pulumi.Context, shop pulumi.Resource, gatewayURL pulumi.StringInput) error {
	_, err := p.job("smoke-test").
		WithCommand("app", "get", "$(GATEWAY_URL)/healthz").
		WithEnv("GATEWAY_URL", gatewayURL).
		WithRetries(3).
		WithRerunTrigger(p.image("gateway")).
		DependsOn(shop).
		DeployAsJob(ctx)
	return err
}

func (p *platform) deploySalesReport(ctx *pulumi.Context, orders *servicedeploy.Service) error {
	_, err := p.job("sales-report").
		WithCommand("app", "get", "$(ORDERS_URL)/").
		WithEnv("ORDERS_URL", orders.URL).
		DependsOn(orders).
		DeployAsCronJob(ctx, servicedeploy.Schedule{Cron: "30 5 * * *", TimeZone: "Europe/Berlin"})
	return err
}
