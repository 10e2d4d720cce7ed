// Package arbitrary draws builders for property tests: mostly valid, with values from the edges of
// what Kubernetes accepts and now and then from beyond.
package arbitrary

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"pgregory.net/rapid"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

type builder = servicedeploy.ServiceDeployment

// Program draws a program that deploys one service of any kind, or a monopod, in namespace.
func Program(namespace string) *rapid.Generator[pulumi.RunFunc] {
	return rapid.Custom(func(t *rapid.T) pulumi.RunFunc {
		d := drawer{t}
		b := d.service().InNamespace(pulumi.String(namespace))
		switch pick(d, "deployment", "deployment", "job", "cronjob", "monopod") {
		case "job":
			return func(ctx *pulumi.Context) error { _, err := b.DeployAsJob(ctx); return err }
		case "cronjob":
			schedule := servicedeploy.Schedule{
				Cron: mostly(d, []string{"@daily", "*/5 * * * *", "0 0 29 2 *", "@every 1h", " 0 3 * * MON "}, "", "* * * * * *",
					"TZ=UTC @daily", "0 0 30 2 *", "61 * * * *"),
				TimeZone: mostly(d, []string{"", "UTC", "Europe/Berlin", "Etc/GMT+5"}, "Local", "europe/berlin", "Mars/Olympus", "../UTC",
					" "),
			}
			return func(ctx *pulumi.Context) error { _, err := b.DeployAsCronJob(ctx, schedule); return err }
		case "monopod":
			group := servicedeploy.NewGroup("together", b, d.service().InNamespace(pulumi.String(namespace))).AsMonopod(true)
			return func(ctx *pulumi.Context) error { _, err := group.Deploy(ctx); return err }
		default:
			return func(ctx *pulumi.Context) error { _, err := b.Deploy(ctx); return err }
		}
	})
}

type drawer struct{ t *rapid.T }

// pick draws evenly, where rapid's own choice favors the first few.
func pick[T any](d drawer, values ...T) T {
	return rapid.Permutation(values).Draw(d.t, "choices")[int(rapid.Uint16().Draw(d.t, "index"))%len(values)]
}

// mostly draws a doubtful value about one time in twelve.
func mostly[T any](d drawer, good []T, doubtful ...T) T {
	if rapid.Uint32().Draw(d.t, "doubt")%12 == 7 {
		return pick(d, doubtful...)
	}
	return pick(d, good...)
}

func long(n int) string { return strings.Repeat("a", n) }

func (d drawer) name() string {
	return mostly(d, []string{"api", "web", "a", "b-1", "data", "http-2", long(15), long(20)},
		"", "API", "1st", "a.b", "a_b", "-a", "a--b", "http", "metrics", "123", long(16), long(52), long(53), long(54), long(55), long(63),
		long(64))
}

func (d drawer) port() int {
	return mostly(d, []int{1, 80, 3001, 8080, 9090, 65535}, 0, -1, 3000, 10254, 65536, 1<<32+80)
}

func (d drawer) count() int {
	return mostly(d, []int{1, 2, 5}, 0, -1, 101, math.MaxInt32, math.MaxInt32+1)
}

func (d drawer) duration() time.Duration {
	return mostly(d, []time.Duration{time.Second, 10 * time.Second, 30 * time.Second}, 0, -time.Second, 1500*time.Millisecond, 5, time.Hour,
		math.MaxInt64)
}

func (d drawer) path() string {
	return mostly(d, []string{"/data", "/a/b", "/tmp", "/data/"}, "", "/", "data", "/a b", "//", "/a/../b", "/a%2Fb", "/a#b", "/a:b", "/é",
		"/.")
}

func (d drawer) text() pulumi.StringInput {
	return mostly[pulumi.StringInput](d,
		[]pulumi.StringInput{pulumi.String("x"), pulumi.String(""), pulumi.String("v1.2"), pulumi.String("y").ToStringOutput()},
		nil, pulumi.StringOutput{}, pulumi.String("$(A)"), pulumi.String("a b"), pulumi.String("\x00"), pulumi.String("\xff"),
		pulumi.String(long(64)))
}

func (d drawer) key() string {
	return mostly(d, []string{"A", "B_1", "a.b", "team"}, "", "1A", "A=B", "a b", "..", "app", "example.com/Key", "Example.com/key",
		"a/b/c", long(64))
}

func (d drawer) set() pulumi.StringMap { return pulumi.StringMap{d.key(): d.text()} }

func (d drawer) resources() podbuilder.Resources {
	cpu := func() string {
		return mostly(d, []string{"", "250m", "0.25", "1"}, "0", "-1", "1u", "0.0001", "1Gi", "2 cores", "1e99", ".5")
	}
	memory := func() string {
		return mostly(d, []string{"", "64Mi", "0.1Gi", "1G"}, "0", "512MB", "512m", "512", "1e9", "-1Mi", "9999999Pi")
	}
	return podbuilder.Resources{CPURequest: cpu(), CPULimit: cpu(), MemoryRequest: memory(), MemoryLimit: memory()}
}

func (d drawer) probe() podbuilder.Probe {
	probe := mostly(d, []podbuilder.Probe{podbuilder.HTTP(d.path()), podbuilder.TCP(), podbuilder.GRPC(), podbuilder.Exec("true")},
		podbuilder.Probe{}, podbuilder.Exec())
	return pick(d, probe, probe.WithDelay(d.duration()), probe.WithPeriod(d.duration()), probe.WithTimeout(d.duration()),
		probe.WithGrace(d.duration()),
		probe.WithFailures(d.count()), probe.WithSuccesses(d.count()), probe.OnPort(d.port()), probe.WithHeader(d.key(), "v"))
}

func (d drawer) container() *podbuilder.Container {
	c := podbuilder.NewContainer(d.name(), pulumi.String("busybox"))
	return mostly(d, []*podbuilder.Container{
		c, c.Clone().WithPort(d.name(), d.port()), c.Clone().WithUDPPort(d.name(), d.port()), c.Clone().WithResources(d.resources()),
	}, nil, c.Clone().WithReadinessProbe(d.probe()), c.Clone().WithMount(d.name(), d.path()))
}

func (d drawer) hosts() pulumi.StringArray {
	return pulumi.ToStringArray(mostly(d, [][]string{{"a.example.com"}, {"*.example.com", "b"}},
		nil, []string{""}, []string{"127.0.0.1"}, []string{"127.0.0.01"}, []string{"A.com"}, []string{"*"}, []string{"a.*.com"},
		[]string{"a:80"}, []string{"a", "a"}))
}

func (d drawer) service() *builder {
	b := servicedeploy.New(d.name(), mostly[pulumi.StringInput](d, []pulumi.StringInput{pulumi.String("busybox:1.37")}, nil,
		pulumi.String(""), pulumi.String(" a"), pulumi.String("A/B")))
	calls := d.calls(b)
	names := slices.Sorted(maps.Keys(calls))
	for range pick(d, 1, 2, 3, 4, 6) {
		calls[pick(d, names...)]()
	}
	return b
}

func (d drawer) calls(b *builder) map[string]func() {
	secret := func() *secrets.External[string] { return secrets.Existing[string](pulumi.String(d.name())) }
	config := func() *configmaps.External[string] { return configmaps.Existing[string](pulumi.String(d.name())) }
	return map[string]func(){
		"port":         func() { b.WithPort(d.port()) },
		"service port": func() { b.WithServicePort(d.port()) },
		"probe port":   func() { b.WithProbePort(d.port()) },
		"extra port":   func() { b.WithExtraPort(d.name(), d.port()) },
		"UDP port":     func() { b.WithExtraUDPPort(d.name(), d.port()) },
		"metrics":      func() { b.WithMetrics() },
		"metrics at":   func() { b.WithMetricsAt(d.port(), d.path()) },
		"worker":       func() { b.AsWorker() },
		"env":          func() { b.WithEnv(d.key(), d.text()) },
		"args":         func() { b.WithArgs(d.text(), d.text()) },
		"field": func() {
			b.WithFieldEnv(d.key(),
				mostly(d, []string{"status.podIP", "metadata.labels['a']"}, "", "spec.x", "metadata.labels", "metadata.labels['A/']"))
		},
		"secret":         func() { b.WithSecret(d.key(), secret().Key(d.key())) },
		"secret env":     func() { b.WithSecretEnv(secret()) },
		"secret files":   func() { b.WithSecretFiles(d.path(), secret()) },
		"config file":    func() { b.WithConfigFile(d.path(), config().Key(d.key())) },
		"pull secret":    func() { b.WithImagePullSecret(secret()).WithImagePullSecret(secret()) },
		"pull policy":    func() { b.WithPullPolicy(mostly(d, []corev1.PullPolicy{corev1.PullNever}, "never")) },
		"resources":      func() { b.WithResources(d.resources()) },
		"liveness":       func() { b.WithLivenessProbe(d.probe()) },
		"readiness":      func() { b.WithReadinessProbe(d.probe()) },
		"startup":        func() { b.WithStartupProbe(d.probe()) },
		"health check":   func() { b.WithHealthCheck(d.path()) },
		"sidecar":        func() { b.WithSidecar(d.container()) },
		"native sidecar": func() { b.WithNativeSidecar(d.container()) },
		"init":           func() { b.WithInitContainer(d.container()) },
		"volume":         func() { name := d.name(); b.WithVolume(podbuilder.EmptyDir(name)).WithMount(name, d.path()) },
		"labels":         func() { b.WithLabels(d.set()) },
		"annotations":    func() { b.WithAnnotations(d.set()).WithPodAnnotations(d.set()).WithServiceAnnotations(d.set()) },
		"node selector":  func() { b.WithNodeSelector(map[string]string{d.key(): d.name()}) },
		"spread":         func() { b.SpreadOverNodes().SpreadOverZones().SpreadOverNodes() },
		"same node":      func() { b.OnSameNodeAs(d.name()) },
		"replicas":       func() { b.WithReplicas(d.count()) },
		"budget":         func() { b.WithPDB() },
		"minimum budget": func() { b.WithPDBMinAvailable(d.count()) },
		"rolling":        func() { b.WithRollingUpdate(d.count(), d.count()) },
		"recreate":       func() { b.WithRecreate() },
		"grace":          func() { b.WithTerminationGrace(d.duration()) },
		"drain":          func() { b.WithDrainDelay(d.duration()) },
		"timeout":        func() { b.WithTimeout(d.duration()) },
		"hardening":      func() { b.WithHardening() },
		"user":           func() { b.WithUser(d.count()) },
		"account":        func() { b.WithServiceAccount(pulumi.String(d.name())) },
		"suspended":      func() { b.Suspended(true) },
		"auto-naming":    func() { b.WithAutoNaming() },
		"logical name":   func() { b.WithLogicalName(d.name()) },
		"retries":        func() { b.WithRetries(d.count()).WithDeadline(d.duration()).WithRerunTrigger(d.text()) },
		"late start":     func() { b.WithStartingDeadline(d.duration()) },
		"concurrency":    func() { b.WithConcurrency(mostly(d, []batchv1.ConcurrencyPolicy{"Allow", "Replace"}, "Never")) },
		"service type": func() {
			b.WithServiceType(mostly(d, []corev1.ServiceType{"NodePort", "LoadBalancer"}, "ExternalName", "x"))
		},
		"allow":           func() { b.AllowFrom(d.name()) },
		"allow namespace": func() { b.AllowFromNamespace(pulumi.String(d.name())) },
		"sync": func() {
			b.WithSync(servicedeploy.Sync{Period: d.duration(), Prefix: mostly(d, []string{""}, "A", "a/b", "a.b")})
		},
		"ingress": func() {
			b.WithIngress(servicedeploy.Ingress{Hosts: d.hosts(), Paths: []servicedeploy.Path{{Path: d.path()}}, Class: d.name(),
				TLS: secret()})
		},
		"route": func() {
			b.WithHTTPRoute(servicedeploy.HTTPRoute{
				Gateway: pulumi.String(d.name()), Listener: d.name(), Hosts: d.hosts(), Paths: []servicedeploy.Path{{Path: d.path()}},
			})
		},
		"autoscaling": func() {
			b.WithResources(podbuilder.Resources{CPURequest: "1"}).WithAutoscaling(servicedeploy.Autoscaling{
				MinReplicas: mostly(d, []int{0, 1}, d.count()), MaxReplicas: d.count(), CPUPercent: d.count(),
				MemoryPercent: mostly(d, []int{0}, 50, -1),
			})
		},
		"storage": func() {
			b.WithStorage(servicedeploy.Storage{
				Name: d.name(), MountPath: d.path(), Size: mostly(d, []string{"1Gi", "1.5G"}, "", "0", "1GB", "-1Gi"),
				Class:      mostly(d, []string{"", "fast"}, "Fast"),
				AccessMode: mostly(d, []corev1.PersistentVolumeAccessMode{"", "ReadWriteMany", "ReadOnlyMany", "ReadWriteOncePod"}, "RWO"),
			})
		},
		"identity": func() {
			rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}}
			b.WithIdentity(servicedeploy.Identity{Annotations: d.set(), Rules: mostly(d, [][]rbacv1.PolicyRule{nil, {rule}},
				[]rbacv1.PolicyRule{{}}, []rbacv1.PolicyRule{{Verbs: rule.Verbs, NonResourceURLs: []string{"/"}}})})
		},
		"toleration": func() {
			b.WithTolerations(corev1.Toleration{
				Key: d.key(), Value: mostly(d, []string{""}, "a", "a b"),
				Operator:          mostly(d, []corev1.TolerationOperator{"", "Exists"}, "In"),
				Effect:            mostly(d, []corev1.TaintEffect{"", "NoExecute"}, "Never"),
				TolerationSeconds: mostly(d, []*int64{nil}, new(int64(5))),
			})
		},
	}
}
