package suspend_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/suspend"
)

func standInCluster(replicas map[string]int32) (config *rest.Config, stop func()) {
	cluster := suspend.StartFakeCluster(replicas)
	return &rest.Config{Host: cluster.URL}, cluster.Close
}

func ExampleClient_Suspend() {
	// For a real cluster, get the config from clientcmd or rest.InClusterConfig.
	config, stop := standInCluster(map[string]int32{"api": 3})
	defer stop()

	client, err := suspend.NewClient(config)
	if err != nil {
		log.Fatal(err)
	}
	api := suspend.Workload{Kind: suspend.Deployment, Namespace: "preview", Name: "api"}
	for range 2 {
		result, err := client.Suspend(context.Background(), api, suspend.Options{Timeout: time.Minute})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: changed %t, saved %d\n", result.Workload, result.Changed, result.Replicas)
	}
	// Output:
	// Deployment preview/api: changed true, saved 3
	// Deployment preview/api: changed false, saved 3
}

func ExampleClient_ResumeAll() {
	// "legacy" is at zero on purpose.
	config, stop := standInCluster(map[string]int32{"api": 3, "legacy": 0})
	defer stop()

	client, err := suspend.NewClient(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	if _, err := client.SuspendAll(ctx, "preview", "team=shop", suspend.Options{}); err != nil {
		log.Fatal(err)
	}
	results, err := client.ResumeAll(ctx, "preview", "team=shop", suspend.Options{NoWait: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range results {
		fmt.Printf("%s: %d replicas\n", result.Workload, result.Replicas)
	}
	// Output:
	// Deployment preview/api: 3 replicas
	// Deployment preview/legacy: 0 replicas
}
