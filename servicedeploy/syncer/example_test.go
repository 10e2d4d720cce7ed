package syncer_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

func ExampleLoop() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "sync")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	rotateKeys := func(_ context.Context, item syncer.Item) error {
		fmt.Println(item.Name, item.Spec.Mode(), item.Spec.Policy)
		stop()
		return nil
	}

	store, err := syncer.FileStore(dir)
	if err != nil {
		log.Fatal(err)
	}
	loop, err := syncer.New(store, rotateKeys, syncer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	nightly := syncer.Spec{Enabled: true, Schedule: "0 3 * * *", TimeZone: "Europe/Berlin"}
	if err := loop.Set("signing-keys", nightly); err != nil {
		log.Fatal(err)
	}
	if err := loop.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: signing-keys schedule observe
}

func ExampleWatch() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		log.Fatal(err)
	}

	databases := syncer.Objects{
		Resource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "databases"},
	}
	err = syncer.Watch(ctx, client, databases, func(_ context.Context, item syncer.Item) error {
		log.Println("checking", item.Name, "at generation", item.Object.GetGeneration())
		return nil
	}, syncer.Options{Workers: 8})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleSpec_Annotations() {
	annotations, err := syncer.Spec{Enabled: true, Period: 5 * time.Minute, Policy: syncer.Apply}.Annotations("")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(annotations)
	// Output: map[sync.servicedeploy/enabled:true sync.servicedeploy/period:5m sync.servicedeploy/policy:apply]
}

func ExampleReadSpec() {
	spec, err := syncer.ReadSpec(map[string]string{"example.com/enabled": "true", "example.com/period": "2d"}, "example.com")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(spec.Mode(), spec.Period, spec.Policy)
	fmt.Println(syncer.Spec{}.Mode())
	// Output:
	// period 48h0m0s observe
	// disabled
}

func ExampleStatus_UntilNext() {
	noon := time.Date(2026, time.July, 1, 12, 0, 0, 0, time.UTC)
	status := syncer.Status{NextSync: noon}
	for _, now := range []time.Time{noon.Add(-time.Minute), noon.Add(time.Minute)} {
		wait, _ := status.UntilNext(now)
		fmt.Println(wait, status.Lapsed(now))
	}
	fmt.Println(syncer.Status{}.UntilNext(noon))
	// Output:
	// 1m0s false
	// 0s true
	// 0s false
}
