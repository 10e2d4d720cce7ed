package leader_test

import (
	"context"
	"log"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/leader"
)

func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	loop, err := syncer.New(nil, func(context.Context, syncer.Item) error { return nil }, syncer.Options{})
	if err != nil {
		log.Fatal(err)
	}

	err = leader.Run(ctx, config, leader.Options{Namespace: "platform", Name: "syncer"}, loop.Run)
	if err != nil {
		log.Fatal(err)
	}
}
