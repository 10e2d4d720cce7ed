//go:build e2e

package kinds_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func statefulSet(t *testing.T, s *stack.Stack) *appsv1.StatefulSet {
	t.Helper()
	return kube.Get[appsv1.StatefulSet](t, s.Namespace, "statefulsets", "db")
}

func TestEachPodKeepsItsDataAndItsVolumeGrows(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Volumes(t, s.Namespace, 3)
	class := func(expands bool) {
		kube.Apply(t, s.Namespace, fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s},
provisioner: kubernetes.io/no-provisioner, allowVolumeExpansion: %t}`, s.Namespace, expands))
	}
	class(false)
	t.Cleanup(func() { kube.Kubectl(t, "delete", "storageclass", s.Namespace) })
	db := func(size string) *builder {
		b := service(s, "db", "1").WithReplicas(2).WithStorage(servicedeploy.Storage{Size: size, Class: s.Namespace, MountPath: "/data",
			SubPath: "files"})
		return b.WithEnv("PEER", b.PodHost(1))
	}
	sizes := func() (all []string) {
		for _, claim := range kube.List[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims") {
			all = append(all, claim.Spec.Resources.Requests.Storage().String())
		}
		return all
	}
	requireData := func() {
		t.Helper()
		require.Equal(t, "db-1", inPod(t, s, "db-0", "sh", "-c", "/bin/app get http://$PEER:3000/file?path=/data/name"))
		require.Equal(t, "db-0", inPod(t, s, "db-0", "cat", "/data/name"))
	}
	s.Up(asStatefulSet(db("500Mi")))
	for _, pod := range []string{"db-0", "db-1"} {
		inPod(t, s, pod, "/bin/app", "write", "/data/name", pod)
	}
	requireData()
	first := statefulSet(t, s)

	requireRefused(t, s.Fail(asStatefulSet(db("1Gi"))), "set allowVolumeExpansion")
	requireRefused(t, s.Fail(asStatefulSet(db("500Mi").WithStorage(servicedeploy.Storage{Name: "log", Size: "1Gi", MountPath: "/log"}))),
		"cannot change its number of volumes")
	class(true)
	require.Empty(t, s.Up(asStatefulSet(db("1Gi").WithReplicas(3))).Destructive())
	require.Equal(t, []string{"1Gi", "1Gi", "1Gi"}, sizes())
	require.Equal(t, first.UID, statefulSet(t, s).UID)
	require.Equal(t, first.Status.UpdateRevision, statefulSet(t, s).Status.UpdateRevision, "growing rolled the pods")
	requireRefused(t, s.Fail(asStatefulSet(db("600Mi"))), "cannot shrink from 1Gi")

	// Without a preview too, nothing is replaced. The error's way out works.
	parallel := asStatefulSet(db("1Gi").WithParallelStart())
	s.Auto.Workspace().SetProgram(parallel)
	_, err := s.Auto.Up(t.Context())
	require.ErrorContains(t, err, "kubectl -n "+s.Namespace+" delete statefulset db --cascade=orphan")
	require.Equal(t, first.UID, statefulSet(t, s).UID)
	kube.Kubectl(t, "-n", s.Namespace, "delete", "statefulset", "db", "--cascade=orphan")
	s.Up(parallel, optup.Refresh())
	require.Equal(t, appsv1.ParallelPodManagement, statefulSet(t, s).Spec.PodManagementPolicy)
	s.RequireSettled()

	s.Destroy()
	s.Up(asStatefulSet(db("1Gi")))
	requireData()
	requireRefused(t, s.Fail(asDeployment(db("1Gi").Clone().WithReplicas(1))), `Replaces: "data-db-0"`)
}

func TestAFixOrARevertReplacesTheBrokenPod(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	db := func(message string) *builder { return service(s, "db", message).WithReplicas(2) }
	require.Contains(t, s.Fail(asStatefulSet(db("0").With(crash))).Text, "cannot reach the database")
	s.Up(asStatefulSet(db("1")))

	healthy := kube.Get[corev1.Pod](t, s.Namespace, "pods", "db-0").UID
	require.Contains(t, s.Fail(asStatefulSet(db("2").With(crash))).Text, "CrashLoopBackOff")
	require.Contains(t, s.Up(asStatefulSet(db("1"))).Text, "Deleted the pod db-1")
	require.Equal(t, healthy, kube.Get[corev1.Pod](t, s.Namespace, "pods", "db-0").UID)

	s.Up(asStatefulSet(db("2").Suspended(true)))
	require.Empty(t, kube.List[corev1.Pod](t, s.Namespace, "pods"))
	s.Up(asStatefulSet(db("2")))
	require.Equal(t, []string{"2", "2"}, messages(t, s, "db"))
}

func TestAPartitionAndARollbackOfAStatefulSet(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	first, second := s.Secret("first-password"), s.Secret("second-password")
	release := func(message, password string, partition int, more ...func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			login, err := secrets.New("login", pulumi.StringMap{"password": pulumi.String(password)}).InNamespace(s.NS()).Deploy(ctx)
			if err != nil {
				return err
			}
			return asStatefulSet(service(s, "db", message).WithReplicas(2).WithPartition(partition).WithSecret("PASSWORD", login.Key("password")).
				WithChecks(check.HTTP("/").Contains("good")).WithRollback().With(more...))(ctx)
		}
	}
	s.Up(release("good 1", first, 0))
	s.Up(release("good 2", second, 1))
	// The pod below the partition comes back with the old Secret.
	kube.Kubectl(t, "-n", s.Namespace, "delete", "pod", "db-0")
	kube.Kubectl(t, "-n", s.Namespace, "wait", "--for=create", "pod/db-0")
	kube.Kubectl(t, "-n", s.Namespace, "wait", "--for=condition=Ready", "--timeout=2m", "pod/db-0")
	require.Equal(t, []string{"good 1", "good 2"}, messages(t, s, "db"))

	// The release that stopped at the partition is not the one to go back to.
	require.Contains(t, s.Fail(release("good 3", second, 0, crash)).Text, rolledBack)
	require.Equal(t, []string{"good 1", "good 1"}, messages(t, s, "db"))
	result := s.Fail(release("wrong", second, 0))
	require.Contains(t, result.Text, "check GET / failed")
	require.Contains(t, result.Text, rolledBack)
	require.Equal(t, first, kube.Call(t, s.Namespace, "db", "/env/PASSWORD"))

	s.Up(release("good 3", second, 0, func(b *builder) { b.WithSoak(2 * time.Second) }))
	require.Equal(t, []string{"good 3", "good 3"}, messages(t, s, "db"))
	s.RequireSettled()
}

func TestSetsAreAdoptedAndTheirDriftIsRepaired(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Volumes(t, s.Namespace, 1)
	metadata := pmetav1.ObjectMetaArgs{Namespace: pulumi.String(s.Namespace)}
	selector := func(app string) pmetav1.LabelSelectorArgs {
		return pmetav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"app": pulumi.String(app)}}
	}
	s.Up(func(ctx *pulumi.Context) error {
		app := podbuilder.NewContainer("app", image)
		agent, agentErr := podbuilder.New("agent").WithContainer(app).Template()
		db, dbErr := podbuilder.New("db").WithVolume(podbuilder.ClaimTemplate("data")).WithContainer(app.WithMount("data", "/data")).Template()
		if err := errors.Join(agentErr, dbErr); err != nil {
			return err
		}
		return errors.Join(
			errorOf(pappsv1.NewDaemonSet(ctx, "agent",
				&pappsv1.DaemonSetArgs{Metadata: metadata, Spec: pappsv1.DaemonSetSpecArgs{Selector: selector("agent"), Template: agent}})),
			errorOf(pappsv1.NewStatefulSet(ctx, "db", &pappsv1.StatefulSetArgs{Metadata: metadata, Spec: pappsv1.StatefulSetSpecArgs{
				Selector: selector("db"), Template: db, ServiceName: pulumi.String("db"),
				VolumeClaimTemplates: pcorev1.PersistentVolumeClaimTypeArray{pcorev1.PersistentVolumeClaimTypeArgs{
					Metadata: pmetav1.ObjectMetaArgs{Name: pulumi.String("data")},
					Spec: pcorev1.PersistentVolumeClaimSpecArgs{
						AccessModes: pulumi.ToStringArray([]string{"ReadWriteOnce"}), StorageClassName: pulumi.String(s.Namespace),
						Resources: pcorev1.VolumeResourceRequirementsArgs{Requests: pulumi.StringMap{"storage": pulumi.String("1Gi")}},
					},
				}},
			}})))
	})
	name := kube.List[appsv1.StatefulSet](t, s.Namespace, "statefulsets")[0].Name
	inPod(t, s, name+"-0", "/bin/app", "write", "/data/kept", "data")

	db := service(s, "db", "1").AdoptExisting().WithStorage(servicedeploy.Storage{Size: "1Gi", Class: s.Namespace, MountPath: "/data"})
	adopt := func(db *builder) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			return errors.Join(asStatefulSet(db)(ctx), asDaemonSet(service(s, "agent", "1").AdoptExisting())(ctx))
		}
	}
	requireRefused(t, s.Fail(adopt(db)), `cannot change its service name from "db"`)
	require.Empty(t, s.Up(adopt(db.EditStatefulSet(func(set *appsv1.StatefulSet) { set.Spec.ServiceName = "db" }))).Destructive())
	require.Equal(t, "data", kube.Call(t, s.Namespace, "db", "/file?path=/data/kept"))

	report, err := drift.Repair(t.Context(), s.Auto, drift.Options{})
	require.NoError(t, err)
	require.Empty(t, report.Repaired)
	kube.Kubectl(t, "-n", s.Namespace, "set", "env", "statefulsets,daemonsets", "--all", "MESSAGE=tampered")
	report, err = drift.Repair(t.Context(), s.Auto, drift.Options{})
	require.NoError(t, err)
	require.Len(t, report.Repaired, 2)
	require.Equal(t, []string{"1", "1"}, slices.Concat(messages(t, s, "db"), messages(t, s, "agent")))
}
