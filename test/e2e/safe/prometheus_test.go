//go:build e2e

package safe_test

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// startPrometheus runs the lab's Prometheus in a pod. It scrapes the namespace's pods every second.
func startPrometheus(t *testing.T, namespace string) {
	binary, err := exec.LookPath("prometheus")
	require.NoError(t, err)
	kube.Kubectl(t, "-n", namespace, "create", "rolebinding", "scrape", "--clusterrole=view", "--serviceaccount="+namespace+":default")
	kube.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  config.yaml: |
    global: {scrape_interval: 1s}
    scrape_configs:
    - job_name: pods
      kubernetes_sd_configs: [{role: pod, namespaces: {names: [%s]}}]
      relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http, action: keep}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus, labels: {app: prometheus}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: prometheus
    image: localhost:5000/busybox:1
    command: [/prometheus, --config.file=/config/config.yaml, --storage.tsdb.path=/tmp/data]
    ports: [{name: web, containerPort: 9090}]
    readinessProbe: {httpGet: {path: /-/ready, port: web}, periodSeconds: 1}
    volumeMounts: [{name: binary, mountPath: /prometheus}, {name: config, mountPath: /config}]
  volumes: [{name: binary, hostPath: {path: %q}}, {name: config, configMap: {name: prometheus}}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec: {selector: {app: prometheus}, ports: [{port: 80, targetPort: web}]}
`, namespace, binary))
	kube.Call(t, namespace, "prometheus", "/-/ready")
}

func TestAQueryJudgesOnlyTheNewPods(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	startPrometheus(t, s.Namespace)
	inCluster, direct := "http://prometheus."+s.Namespace+".svc", kube.URL(t, s.Namespace, "prometheus")
	first := release{message: "good 1"}.and(stopsAtOnce, func(b *builder) { b.WithReplicas(2) })
	const pods, scrapes = `count(app_up{pod=~"$PODS"})`, `count_over_time(app_up{pod=~"$PODS"}[1m])`
	s.Up(first.and(checked(check.Prometheus(direct, pods).AtLeast(2).MinSamples(6, scrapes).Attempts(10))).in(s.Namespace))

	// The old pods would make the count 3.
	tried := first.saying("good 2").and(canary(servicedeploy.Step{Percent: 10, Hold: time.Second}))
	requireContains(t, s.Fail(tried.and(checked(check.Prometheus(inCluster, pods).AtLeast(2))).in(s.Namespace)),
		"failed: expected at least 2, got 1")

	brief := func(query string) check.PrometheusCheck {
		return check.Prometheus(inCluster, query).AtMost(1).Timeout(10 * time.Second)
	}
	const absent = `no_such_metric{pod=~"$PODS"}`
	requireContains(t, s.Fail(first.and(checked(brief(absent))).in(s.Namespace)), "is inconclusive: expected at most 1, got no data")
	requireContains(t, s.Fail(first.and(checked(
		brief(`0 * `+pods+` / 0`).AllowInconclusive(),
		brief(pods).MinSamples(100000, scrapes).AllowInconclusive(),
		brief(`sum(`+absent).AllowInconclusive(),
	)).in(s.Namespace)), "The release goes on", "got NaN", "expected at least 100000 samples", "status 400", "parse error")
}
