package drift_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
)

func ExampleCheck() {
	ctx := context.Background()

	stack, err := auto.SelectStackLocalSource(ctx, "prod", "./infra")
	if err != nil {
		log.Fatal(err)
	}
	report, err := drift.Check(ctx, stack, drift.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, difference := range report.Differences {
		fmt.Println(difference)
	}
}

func ExampleFunc() {
	ctx := context.Background()
	stack, err := auto.SelectStackLocalSource(ctx, "prod", "./infra")
	if err != nil {
		log.Fatal(err)
	}

	loop, err := syncer.New(nil, drift.Func(stack, drift.Options{}), syncer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := loop.Set("prod", syncer.Spec{Enabled: true, Period: 10 * time.Minute, Policy: syncer.Apply}); err != nil {
		log.Fatal(err)
	}
	if err := loop.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

func ExampleReport_Err() {
	report := drift.Report{Differences: []drift.Difference{{
		URN:    "urn:pulumi:prod::shop::kubernetes:apps/v1:Deployment::api",
		Kind:   drift.Changed,
		Fields: []string{"spec.replicas"},
	}}}
	fmt.Println(report.Err())
	fmt.Println(drift.Report{}.Err())
	// Output:
	// out of sync: kubernetes:apps/v1:Deployment api changed: spec.replicas
	// <nil>
}
