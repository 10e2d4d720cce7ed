//go:build e2e

package movein_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func requireOnlyTheProgramsFields(t *testing.T, s *stack.Stack) {
	t.Helper()
	live := kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", "web")
	require.Len(t, live.Spec.Template.Spec.Containers, 1)
	require.Equal(t, "web", live.Spec.Template.Spec.Containers[0].Name)
	require.Zero(t, live.Spec.MinReadySeconds)
	all := kubectl(t, s, "get", "deployment/web", "service/web", "-o", "yaml")
	for _, gone := range []string{"DROPPED", "meta.helm.sh", "last-applied-configuration", "servicedeploy/adopting", "rolled-back"} {
		require.NotContains(t, all, gone)
	}
}

func TestMovingInFromHelm(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	helm(t, s, "install", "shop", "testdata/chart", "--take-ownership")
	const kinds = "deployments,services,pdb,hpa,ingresses"
	before, stop := identities(t, s, kinds), load(t, s, "web")
	web := func(message string) *builder {
		return adopting(s, "web", message).WithServicePort(80).WithPDB().WithIdentity(servicedeploy.Identity{}).
			WithSelector(map[string]string{"app.kubernetes.io/name": "store", "app.kubernetes.io/instance": "shop"}).
			WithResources(podbuilder.Resources{CPURequest: "5m"}).
			WithAutoscaling(servicedeploy.Autoscaling{MinReplicas: 2, MaxReplicas: 3, CPUPercent: 80}).
			WithSecretEnv(secrets.Existing[string](pulumi.String("login"))).
			WithIngress(servicedeploy.Ingress{Paths: []servicedeploy.Path{{Path: "/*", ImplementationSpecific: true}}})
	}
	preview := s.Preview(deploying(web("moved")))
	require.Empty(t, preview.Destructive())
	for _, kind := range []string{"Deployment", "Service", "ServiceAccount", "Ingress", "PodDisruptionBudget", "HorizontalPodAutoscaler"} {
		require.Contains(t, preview.Text, "Adopts the "+kind+" "+s.Namespace+"/web")
	}
	require.Contains(t, helm(t, s, "get", "manifest", "shop"), "kind: Deployment", "a preview changes nothing")

	require.Empty(t, s.Up(deploying(web("moved"))).Destructive())
	requireOnlyTheProgramsFields(t, s)
	s.RequireSettled()
	helm(t, s, "uninstall", "shop")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "unused"))
	require.Equal(t, "Active", kubectl(t, s, "get", "namespace", s.Namespace, "-o", "jsonpath={.status.phase}"))
	require.True(t, kube.Exists(t, s.Namespace, "secrets", "login"))
	s.Up(deploying(web("next").WithCanary(servicedeploy.Step{Percent: 30})))
	requireAnswer(t, s, "web", "next")
	require.Empty(t, stop().Failures)
	require.Equal(t, before, identities(t, s, kinds))
}

const plainManifest = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {run: store}}
  template:
    metadata: {labels: {run: store, tier: front}}
    spec:
      containers:
        - name: store
          image: localhost:5000/app:1
          env: [{name: MESSAGE, value: old}, {name: DROPPED, value: plain-in-the-manifest}]
          readinessProbe: {httpGet: {path: /healthz, port: 3000}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {run: store, tier: front}, ports: [{port: 80, targetPort: 3000}]}
`

func store(s *stack.Stack) *builder {
	return adopting(s, "web", "moved").WithSelector(map[string]string{"run": "store"}).
		WithLabels(pulumi.StringMap{"tier": pulumi.String("front")}).WithServicePort(80)
}

func TestAFailedMoveLeavesTheOldPodsServing(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	apply(t, s, plainManifest)
	before, stop := identities(t, s, "deployments,services"), load(t, s, "web")
	failed := s.Fail(deploying(store(s).WithCommand("/bin/app", "exit", "3", "0", "cannot reach the database")))
	require.Contains(t, failed.Text, "exit code 3")
	require.Empty(t, failed.Destructive())
	requireAnswer(t, s, "web", "old")

	require.Empty(t, s.Up(deploying(store(s))).Destructive())
	requireAnswer(t, s, "web", "moved")
	require.Empty(t, stop().Failures)
	requireOnlyTheProgramsFields(t, s)
	require.Equal(t, before, identities(t, s, "deployments,services"))
	s.RequireSettled()
}

func TestWhatIsRefusedAndTheWayThroughPulumiImport(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	apply(t, s, plainManifest, "--server-side", "--field-manager=pipeline")
	before, stop := identities(t, s, "deployments,services"), load(t, s, "web")
	refused := func(want string, program pulumi.RunFunc) {
		t.Helper()
		result := s.Fail(program)
		require.True(t, result.PreviewFailed, result.Text)
		require.Contains(t, result.Text, want)
	}
	selectorLine := `WithSelector(map[string]string{"run": "store"})`
	refused(selectorLine, deploying(adopting(s, "web", "moved"), pulumi.IgnoreChanges([]string{"spec.selector"})))
	refused("call AdoptExisting", deploying(store(s), pulumi.Import(pulumi.ID(s.Namespace+"/web"))))
	refused("WithServicePort(80)", deploying(store(s).WithServicePort(3000)))
	refused(`"tier": pulumi.String("front")`, deploying(store(s).WithLabels(pulumi.StringMap{"tier": pulumi.String("back")})))
	token := pulumi.ToSecret(pulumi.String("plain-in-the-manifest")).(pulumi.StringOutput)
	refused("in plain text", deploying(store(s).WithEnv("TOKEN", token)))
	apply(t, s, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: one}, "+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
	refused("has a single writer", deploying(store(s).WithVolume(podbuilder.Claim("one", pulumi.String("one"))).WithMount("one", "/data")))
	kubectl(t, s, "label", "service/web", "kustomize.toolkit.fluxcd.io/name=apps")
	refused("flux suspend kustomization", deploying(store(s)))
	kubectl(t, s, "label", "service/web", "kustomize.toolkit.fluxcd.io/name-")

	pulumiImport(t, s, "kubernetes:apps/v1:Deployment", "web", s.Namespace+"/web")
	require.Subset(t, importsProvider, s.Up(deploying(store(s))).Destructive())
	requireOnlyTheProgramsFields(t, s)
	refused(selectorLine, deploying(store(s).WithSelector(map[string]string{"run": "other"})))
	require.Empty(t, stop().Failures)
	require.Equal(t, before, identities(t, s, "deployments,services"))
}

// importsProvider may go in the next update: `pulumi import` can add a default provider that the program does not use.
var importsProvider = []string{"delete kubernetes default"}

func pulumiImport(t *testing.T, s *stack.Stack, token, name, id string) {
	t.Helper()
	output, err := s.CLI("import", "--yes", "--protect=false", "--generate-code=false", token, name, id)
	require.NoError(t, err, output)
}

// Only in the namespace "default" has an object two IDs.
func TestNothingThatWasImportedBeforeIsDeleted(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	name := "w" + s.Namespace[len(s.Namespace)-8:]
	s.Up(func(*pulumi.Context) error { return nil })
	inDefault := &stack.Stack{Namespace: "default"}
	apply(t, inDefault, strings.NewReplacer("web", name, "store", name).Replace(plainManifest))
	t.Cleanup(func() {
		_ = exec.Command("kubectl", "-n", "default", "delete", "deployment,service", name, "--wait=false").Run()
	})
	kubectl(t, inDefault, "rollout", "status", "deployment/"+name, "--timeout=3m")
	workload := "deployment/" + name
	before := identities(t, inDefault, workload)
	pulumiImport(t, s, "kubernetes:apps/v1:Deployment", name, name)
	pulumiImport(t, s, "kubernetes:core/v1:Service", "other", name)
	program := deploying(adopting(s, name, "moved").InNamespace(pulumi.String("default")).WithServicePort(80).
		WithSelector(map[string]string{"run": name}).WithLabels(pulumi.StringMap{"tier": pulumi.String("front")}))
	urn := regexp.MustCompile(`pulumi state delete --force '(.*::other)'`).FindStringSubmatch(s.Fail(program).Text)
	require.NotNil(t, urn)
	output, err := s.CLI("state", "delete", "--force", "--yes", urn[1])
	require.NoError(t, err, output)
	require.Subset(t, importsProvider, s.Up(program).Destructive())
	require.Equal(t, before, identities(t, inDefault, workload))
}

const statefulManifest = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db-headless
  selector: {matchLabels: {run: db}}
  template:
    metadata: {labels: {run: db}}
    spec: {containers: [{name: old, image: "localhost:5000/app:1", volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: CLASS, resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Service
metadata: {name: db-headless}
spec: {clusterIP: None, selector: {run: db}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {selector: {run: db}, ports: [{port: 3000}]}
`

func TestAStatefulSetKeepsItsData(t *testing.T) {
	t.Parallel()
	s := newStack(t)
	kube.Volume(t, s.Namespace)
	apply(t, s, strings.ReplaceAll(statefulManifest, "CLASS", s.Namespace))
	kubectl(t, s, "rollout", "status", "statefulset/db", "--timeout=3m")
	kube.Put(t, s.Namespace, "db", "/file?path=/data/orders", "three")
	const kinds = "statefulsets,services,pvc"
	before := identities(t, s, kinds)
	require.Empty(t, s.Up(func(ctx *pulumi.Context) error {
		_, err := adopting(s, "db", "moved").WithSelector(map[string]string{"run": "db"}).
			WithStorage(servicedeploy.Storage{Name: "data", MountPath: "/data", Size: "1Mi", Class: s.Namespace}).DeployAsStatefulSet(ctx)
		return err
	}).Destructive())
	requireAnswer(t, s, "db", "moved")
	require.Equal(t, "three", kube.Call(t, s.Namespace, "db", "/file?path=/data/orders"))
	require.Len(t, kube.Get[corev1.Pod](t, s.Namespace, "pods", "db-0").Spec.Containers, 1)
	require.Equal(t, before, identities(t, s, kinds))
	s.RequireSettled()
}
