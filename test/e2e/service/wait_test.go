//go:build e2e

package service_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

func TestSlowFailuresWarnAndReadyWithinEndsThem(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	nowhere := func(b *builder) { b.WithNodeSelector(map[string]string{"gpu": "yes"}) }
	failed := s.Fail(deploying(
		web(s, "patient", "").With(nowhere).WithTimeout(30*time.Second),
		web(s, "unplaced", "").With(nowhere).ReadyWithin(2*time.Second).WithRolloutOptions(rollout.Options{ToleratedRestarts: 2}),
		web(s, "wrong-path", "").WithHealthCheck("/env/NOTHING").ReadyWithin(15*time.Second),
	), optup.ContinueOnError())
	require.Regexp(t, `warning: .*/patient is not ready after \d+s, still waiting: Unschedulable`, failed.Text)
	require.Contains(t, failed.Text, "/unplaced: Unschedulable")
	require.Regexp(t, `/wrong-path: ProbeFailing: .*GET /env/NOTHING`, failed.Text)
}

func TestARefusedReplicaSetReachesTheGate(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(deploying(web(s, "api", "v1")))
	kube.Kubectl(t, "-n", s.Namespace, "create", "quota", "one", "--hard=count/replicasets.apps=1")
	kube.Kubectl(t, "-n", s.Namespace, "wait", "--for=jsonpath={.status.used}", "quota/one")
	require.Contains(t, s.Fail(deploying(web(s, "api", "v2").WithRolloutOptions(rollout.Options{Grace: 2 * time.Second}))).Text,
		"/api: FailedCreate")
}

func TestWaitAlwaysHoldsDependentsOfAServiceThatWentDown(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(withDependent bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			api, err := web(s, "api", "").WithHealthCheck("/file?path=/etc/group").WithWait(servicedeploy.WaitAlways).ReadyWithin(10 * time.Second).
				Deploy(ctx)
			if err != nil || !withDependent {
				return err
			}
			return after(ctx, s, api)
		}
	}
	s.Up(program(false))
	kube.Kubectl(t, "-n", s.Namespace, "exec", "deployment/api", "--", "rm", "/etc/group")
	kube.Eventually(t, "the pod is down", func() bool { return deployment(t, s, "api").Status.ReadyReplicas == 0 })
	require.Contains(t, s.Fail(program(true)).Text, "ProbeFailing")
	kube.Kubectl(t, "-n", s.Namespace, "scale", "deployment/api", "--replicas=0")
	require.Contains(t, s.Fail(nil).Text, "scaled to zero outside this stack")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "after"))

	kube.Kubectl(t, "-n", s.Namespace, "scale", "deployment/api", "--replicas=1")
	_, err := s.UpStrict(nil)
	require.NoError(t, err)
	require.True(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
}

func TestGateOnAWorkloadFromOutside(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	kube.Kubectl(t, "-n", s.Namespace, "create", "deployment", "db", "--image="+string(missingImage))
	proxy := s.NewProxy()
	program := func(ctx *pulumi.Context) error {
		provider, err := kubernetes.NewProvider(ctx, "explicit",
			&kubernetes.ProviderArgs{Kubeconfig: pulumi.String(proxy.Kubeconfig), Context: pulumi.String("proxy")})
		if err != nil {
			return err
		}
		db, err := servicedeploy.AwaitRollout(ctx, "db",
			servicedeploy.Rollout{Kind: rollout.KindDeployment, Namespace: s.NS(), Name: pulumi.String("db")},
			pulumi.Provider(provider))
		if err != nil {
			return err
		}
		return after(ctx, s, db)
	}
	require.Contains(t, s.Fail(program).Text, "/db: ImageNotFound")
	require.Positive(t, proxy.Take().Total, "it uses the cluster of its provider")
	require.False(t, kube.Exists(t, s.Namespace, "configmaps", "after"))

	kube.Kubectl(t, "-n", s.Namespace, "set", "image", "deployment/db", "*="+string(image))
	_, err := s.UpStrict(nil)
	require.NoError(t, err)
	require.True(t, kube.Exists(t, s.Namespace, "configmaps", "after"))
	kube.Kubectl(t, "-n", s.Namespace, "set", "image", "deployment/db", "*="+string(missingImage))
	require.Contains(t, s.Fail(nil).Text, "/db: ImageNotFound", "every update judges it")
}

func TestASecondStackWithTheSameSelectorIsRefused(t *testing.T) {
	t.Parallel()
	s, other := stack.New(t), stack.New(t)
	s.Up(deploying(web(s, "api", "").WithAutoNaming()))
	first := kube.List[appsv1.Deployment](t, s.Namespace, "deployments")[0].Name
	result := other.Fail(deploying(web(s, "api", "").WithAutoNaming()))
	require.True(t, result.PreviewFailed)
	require.Regexp(t, "/"+first+" also .*serve each other's traffic", result.Text)
}

func TestSuspendingReturnsWhenThePodsAreGone(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	api := web(s, "api", "").WithDrainDelay(10 * time.Second)
	s.Up(deploying(api))
	s.Up(deploying(api.Suspended(true)))
	require.Empty(t, kube.List[corev1.Pod](t, s.Namespace, "pods"))
}

var newServices = flag.Int("new-services", 3, "how many services TestAJobCanCallANewService deploys")

func TestAJobCanCallANewService(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(func(ctx *pulumi.Context) (all error) {
		for i := range *newServices {
			api, err := web(s, fmt.Sprint("api-", i), "").Deploy(ctx)
			if err != nil {
				return err
			}
			all = errors.Join(all, errorOf(web(s, fmt.Sprint("call-", i), "").WithCommand("/bin/app", "get").WithArgs(api.URL).DependsOn(api).
				DeployAsJob(ctx)))
		}
		return all
	})
	jobs := kube.List[batchv1.Job](t, s.Namespace, "jobs")
	require.Len(t, slices.DeleteFunc(jobs, func(job batchv1.Job) bool { return job.Status.Succeeded == 0 }), *newServices)
}
