//go:build e2e

package kinds_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

const dataFile = "/file?path=/data/file"

func writer(s *stack.Stack, name string, storage servicedeploy.Storage) *builder {
	storage.MountPath = "/data"
	return service(s, name, name).WithCommand(kube.OneWriter...).WithStorage(storage)
}

func mistyped(b *builder) {
	b.EditContainer(func(c *corev1.Container) { c.Image = "localhost:5000/app:mistyped" })
}

// neverStarts has an image that can be pulled.
func neverStarts(b *builder) { b.WithCommand("/no-such-program") }

func TestARenameOrAChangeOfKindKeepsTheDataAndOneWriter(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	dir := kube.Volume(t, s.Namespace)
	own := servicedeploy.Storage{Size: "1Gi", Class: s.Namespace}
	existing := servicedeploy.Storage{ExistingClaim: pulumi.String("db-data")}
	requireServes := func(name string) {
		t.Helper()
		require.Equal(t, "kept", kube.Call(t, s.Namespace, name, dataFile))
		kube.RequireOneWriter(t, dir)
	}
	s.Up(asDeployment(writer(s, "db", own)))
	kube.Put(t, s.Namespace, "db", dataFile, "kept")

	for _, empty := range []pulumi.RunFunc{asDeployment(writer(s, "store", own)), asStatefulSet(writer(s, "db", own))} {
		result := s.Fail(empty)
		requireRefused(t, result, `ExistingClaim: pulumi.String("db-data")`)
		requireRefused(t, result, `Replaces: "db-data"`)
	}
	shared := existing
	shared.AccessMode = corev1.ReadWriteMany
	requireRefused(t, s.Fail(asDeployment(writer(s, "db", shared).WithReplicas(2))), "the claim db-data has a single writer")

	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "db"))
	require.Contains(t, s.Fail(asDeployment(writer(s, "db", own).With(mistyped))).Text, "cannot be pulled")
	require.Contains(t, s.Fail(asDeployment(writer(s, "store", existing).With(mistyped))).Text, "cannot be pulled")
	require.Empty(t, stop().Failures)

	require.Contains(t, s.Fail(asDeployment(writer(s, "store", existing).With(neverStarts))).Text, "has its volume back")
	requireServes("db")
	// This one has run, so the old writer stays stopped until the program says which of the two it wants.
	require.NotContains(t, s.Fail(asDeployment(writer(s, "store", existing).With(crash))).Text, "has its volume back")
	s.Up(asDeployment(writer(s, "db", own)))
	requireServes("db")

	s.Up(asDeployment(writer(s, "store", existing)))
	requireServes("store")
	s.Up(asStatefulSet(writer(s, "store", existing)))
	requireServes("store")
	s.RequireSettled()
}

func TestStartingEmptyTakesOneLine(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Volumes(t, s.Namespace, 2)
	storage := servicedeploy.Storage{Size: "1Gi", Class: s.Namespace}
	s.Up(asDeployment(writer(s, "db", storage)))
	storage.Replaces = "db-data"
	s.Up(asStatefulSet(writer(s, "db", storage)))
	require.Len(t, kube.List[corev1.PersistentVolumeClaim](t, s.Namespace, "persistentvolumeclaims"), 2)
}

func group(monopod bool, members ...*builder) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		return errorOf(servicedeploy.NewGroup("shop", members...).AsMonopod(monopod).Deploy(ctx))
	}
}

func TestAMonopodSwitchHasNoGapAndOneWriter(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	dir := kube.Volume(t, s.Namespace)
	shop := func(monopod bool, fault func(*builder)) pulumi.RunFunc {
		db := writer(s, "db", servicedeploy.Storage{Size: "1Gi", Class: s.Namespace}).With(fault)
		return group(monopod, db, service(s, "web", "web").WithDrainDelay(5*time.Second).WithEnv("START_DELAY", pulumi.String("2")),
			service(s, "api", "api").After(db).WithEnv("NEEDS_URL", pulumi.Sprintf("%s/healthz", db.URL())))
	}
	s.Up(shop(false, nil))
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	s.Fail(shop(true, mistyped))
	// The first gives the volume back and the second does not. Either way a revert finds its Services.
	for _, fault := range []func(*builder){neverStarts, crash} {
		s.Fail(shop(true, fault))
		s.Up(shop(false, nil))
		require.Equal(t, "db", kube.Call(t, s.Namespace, "db", "/"))
	}
	s.Up(shop(true, nil))
	require.Empty(t, stop().Failures)
	kube.RequireOneWriter(t, dir)

	// The monopod must stop for its volume, so this direction has a gap.
	s.Up(shop(false, nil))
	for _, name := range []string{"db", "web", "api"} {
		require.Equal(t, name, kube.Call(t, s.Namespace, name, "/"))
	}
	kube.RequireOneWriter(t, dir)
	s.RequireSettled()
}

func TestAFailedMonopodSwitchLeavesTheServicesTheirPods(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	shop := func(monopod bool, fault func(*builder)) pulumi.RunFunc {
		return group(monopod, service(s, "web", "web").WithDrainDelay(5*time.Second).With(fault), service(s, "api", "api"))
	}
	s.Up(shop(false, nil))
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "web"))
	for _, monopod := range []bool{true, false} {
		s.Fail(shop(monopod, crash))
		s.Up(shop(monopod, nil))
	}
	require.Empty(t, stop().Failures)
}
