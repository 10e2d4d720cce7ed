package main

import (
	"strconv"
	"time"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

const (
	cacheName    = "cache"
	cachePort    = 6379
	exporterPort = 9121
)

// cache is what a service needs to use the cache.
type cache struct {
	url   pulumi.StringInput
	ready pulumi.Resource
}

// deployCache declares the Deployment and the Service itself, around a pod from podbuilder.
func (p *platform) deployCache(ctx *pulumi.Context) (cache, error) {
	replicas := 1
	if p.mode == suspended {
		replicas = 0
	}
	pod := p.cachePod()
	spec, err := pod.DeploymentSpec(replicas)
	if err != nil {
		return cache{}, err
	}
	ports, err := pod.ServiceSpec()
	if err != nil {
		return cache{}, err
	}
	metadata := pmetav1.ObjectMetaArgs{Name: pulumi.String(cacheName), Namespace: p.namespace, Labels: platformLabels}
	deployment, err := servicedeploy.DeployGated(ctx, cacheName, pappsv1.NewDeployment,
		&pappsv1.DeploymentArgs{Metadata: metadata, Spec: spec}, rollout.Options{})
	if err != nil {
		return cache{}, err
	}

	// The gate has the wait. The provider's would add ten seconds, and never end with no pods.
	metadata.Annotations = pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")}
	service, err := pcorev1.NewService(ctx, cacheName, &pcorev1.ServiceArgs{Metadata: metadata, Spec: ports})
	if err != nil {
		return cache{}, err
	}
	url := pulumi.Sprintf("http://%s.%s.svc.cluster.local:%d", service.Metadata.Name().Elem(), p.namespace, cachePort)
	return cache{url: url, ready: deployment}, nil
}

func (p *platform) cachePod() *podbuilder.Pod {
	ping := podbuilder.Exec("app", "get", "http://127.0.0.1:"+strconv.Itoa(cachePort)+"/healthz")
	server := podbuilder.NewContainer("server", p.image(cacheName)).
		WithPort("cache", cachePort).
		WithEnv("PORT", pulumi.String(strconv.Itoa(cachePort))).
		WithMount("data", "/data").
		WithReadinessProbe(ping.WithDelay(0).WithPeriod(5 * time.Second)).
		WithLivenessProbe(ping).
		WithResources(small)
	exporter := podbuilder.NewContainer("exporter", p.image("cache-exporter")).
		WithPort("metrics", exporterPort).
		WithEnv("PORT", pulumi.String(strconv.Itoa(exporterPort))).
		WithReadOnlyMount("data", "/data").
		WithResources(small)

	return podbuilder.New(cacheName).
		InNamespace(p.namespace).
		WithLabels(platformLabels).
		WithHardening().
		WithImagePullSecret(p.secrets.registry).
		WithVolume(podbuilder.EmptyDir("data")).
		WithContainer(server).
		WithSidecar(exporter)
}
