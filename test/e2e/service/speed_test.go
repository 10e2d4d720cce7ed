//go:build e2e

package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// manyServices are far more than the two workers that their tests give the engine.
func manyServices(s *stack.Stack, choices func(*builder)) (all []*builder) {
	for i := range 10 {
		all = append(all, web(s, fmt.Sprint("web-", i), "").WithResources(tiny).WithTimeout(2*time.Minute).With(choices))
	}
	return all
}

func TestNewServicesMayNeedTheLastOfThem(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	needy := manyServices(s, func(b *builder) { b.WithReadinessProbe(podbuilder.Exec("/bin/app", "get", "http://last:3000/")) })
	s.Up(deploying(append(needy, web(s, "last", ""))...), optup.Parallel(2))
	requireReplicas(t, s, "web-0", 1)
}

func TestNewWorkloadsTakeTurnsWithOtherSteps(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(deploying(manyServices(s, func(*builder) {})...), optup.Parallel(2))
	// The state has them in the order of their creation.
	state := s.ExportedState()
	last := strings.LastIndex(state, `"type": "kubernetes:apps/v1:Deployment"`)
	require.Positive(t, last)
	require.Greater(t, strings.Count(state[:last], `"type": "kubernetes:core/v1:Service"`), 3)
}

func TestAWorkloadMayWaitForOneBehindItInTheLine(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(func(ctx *pulumi.Context) error {
		afterAPI, apiHasItsTurn := heldBack(ctx)
		db, err := web(s, "db", "").WithEnv("AFTER", afterAPI).Deploy(ctx)
		if err != nil {
			return err
		}
		return errorOf(web(s, "api", "").Deploy(ctx, forDeployments(func(opts *pulumi.ResourceOptions) {
			apiHasItsTurn()
			opts.DependsOn = append(opts.DependsOn, db)
		})))
	}, optup.Parallel(1))
	requireReplicas(t, s, "api", 1)
}

func TestABadServiceEndsARush(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	good := manyServices(s, func(*builder) {})
	require.Contains(t, s.Fail(deploying(append([]*builder{web(s, "bad", "").With(crash)}, good...)...), optup.Parallel(2)).Text,
		"cannot reach the database")
	s.Up(deploying(append(good, web(s, "bad", ""))...), optup.Parallel(2))
	s.RequireSettled()
}

func TestTimeInARushDoesNotCountAgainstAService(t *testing.T) {
	t.Parallel()
	const limit = 20 * time.Second
	s := stack.New(t)
	// Services join the line in any order, so each part of this one waits for the part before it.
	s.Up(func(ctx *pulumi.Context) error {
		afterNeedy, needyBegins := heldBack(ctx)
		afterSlow, lastSlowBegins := heldBack(ctx)
		needy := web(s, "needy", "").WithReadinessProbe(podbuilder.Exec("/bin/app", "get", "http://last:3000/").WithPeriod(time.Second))
		err := deployWithHook(ctx, "first", needyBegins, needy.ReadyWithin(limit))

		// Ten of these on two workers make the rush last longer than the limit.
		slow := manyServices(s, func(b *builder) { b.WithEnv("AFTER", afterNeedy) })
		var begun atomic.Int32
		err = errors.Join(err, deployWithHook(ctx, "slow", func() {
			if int(begun.Add(1)) == len(slow) {
				lastSlowBegins()
			}
			time.Sleep(limit / 4)
		}, slow...))
		return errors.Join(err, errorOf(web(s, "last", "").WithEnv("AFTER", afterSlow).Deploy(ctx)))
	}, optup.Parallel(2))
	waited := deployment(t, s, "last").CreationTimestamp.Sub(deployment(t, s, "needy").CreationTimestamp.Time)
	require.Greater(t, waited, limit)
}

// heldBack is an input that resolves once release is called, or at once in a preview.
func heldBack(ctx *pulumi.Context) (input pulumi.StringOutput, release func()) {
	held, release := context.WithTimeout(ctx.Context(), 3*time.Minute) // A failed update must still end.
	if ctx.DryRun() {
		release()
	}
	return pulumi.String("").ToStringOutput().ApplyT(func(text string) string { <-held.Done(); return text }).(pulumi.StringOutput), release
}

// deployWithHook has a worker of the engine call work before it creates each Deployment.
func deployWithHook(ctx *pulumi.Context, name string, work func(), services ...*builder) error {
	hook, err := ctx.RegisterResourceHook(name, func(*pulumi.ResourceHookArgs) error { work(); return nil }, nil)
	if err != nil {
		return err
	}
	withHook := forDeployments(func(opts *pulumi.ResourceOptions) { opts.Hooks.BeforeCreate = append(opts.Hooks.BeforeCreate, hook) })
	for _, service := range services {
		err = errors.Join(err, errorOf(service.Deploy(ctx, withHook)))
	}
	return err
}

// forDeployments changes the options of each Deployment, in a transform that runs once that has its turn.
func forDeployments(change func(*pulumi.ResourceOptions)) pulumi.ResourceOption {
	transform := func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if !strings.HasSuffix(args.Type, ":Deployment") {
			return nil
		}
		change(&args.Opts)
		return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	}
	return pulumi.Transforms([]pulumi.ResourceTransform{transform})
}

func TestAGroupWithMoreMembersThanWorkers(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	shop := func(last func(*builder)) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			group := servicedeploy.NewGroup("shop").WithRollback()
			for i := range 4 {
				group.AddJob(servicedeploy.New(fmt.Sprint("job-", i), image).InNamespace(s.NS()).WithCommand("/bin/app", "exit", "0", "0"))
			}
			front := web(s, "front", "").With(last)
			for _, service := range manyServices(s, func(*builder) {})[:6] {
				front.After(group.Add(service))
			}
			group.Add(front)
			return errorOf(group.Deploy(ctx))
		}
	}
	require.Contains(t, s.Fail(shop(crash), optup.Parallel(2)).Text, "cannot reach the database")
	s.Up(shop(func(*builder) {}), optup.Parallel(2))
	s.RequireSettled()
	require.Len(t, kube.List[batchv1.Job](t, s.Namespace, "jobs"), 4)
}

func TestServicesThatWereNeverCreatedDoNotHoldUpARefreshOrADestroy(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Up(deploying(web(s, "api", "")))
	s.Preview(deploying(append(manyServices(s, func(*builder) {}), web(s, "api", ""))...))
	s.Refresh(optrefresh.RunProgram(true), optrefresh.Parallel(2))
	require.Len(t, kube.List[appsv1.Deployment](t, s.Namespace, "deployments"), 1)
	s.Destroy(optdestroy.RunProgram(true), optdestroy.Parallel(2))
	require.Empty(t, kube.List[appsv1.Deployment](t, s.Namespace, "deployments"))
}

func TestADependentsFirstCallSucceeds(t *testing.T) {
	t.Parallel()
	inGroup := func(monopod bool) func(*pulumi.Context, *builder) (pulumi.Resource, error) {
		return func(ctx *pulumi.Context, api *builder) (pulumi.Resource, error) {
			return servicedeploy.NewGroup("shop", api).AsMonopod(monopod).Deploy(ctx)
		}
	}
	for name, deploy := range map[string]func(*pulumi.Context, *builder) (pulumi.Resource, error){
		"service": func(ctx *pulumi.Context, api *builder) (pulumi.Resource, error) { return api.Deploy(ctx) },
		"group":   inGroup(false), "monopod": inGroup(true),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t)
			s.Up(func(ctx *pulumi.Context) error {
				needed, err := deploy(ctx, web(s, "api", ""))
				if err != nil {
					return err
				}
				return errorOf(servicedeploy.New("caller", image).InNamespace(s.NS()).WithRetries(0).
					WithCommand("/bin/app", "get", "http://api:3000/").DependsOn(needed).DeployAsJob(ctx))
			})
			// The lab's proxy is often faster than it has to be, so the call alone would show little.
			pods := kube.List[corev1.Pod](t, s.Namespace, "pods", "!"+batchv1.JobNameLabel)
			require.Len(t, pods, 1)
			conditions := pods[0].Status.Conditions
			ready := conditions[slices.IndexFunc(conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })]
			require.GreaterOrEqual(t, onlyJob(t, s).CreationTimestamp.Sub(ready.LastTransitionTime.Time), time.Second)
		})
	}
}

func TestRecreateClearsAwayThePodsThatHaveStopped(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]stack.Fault{"allowed": "", "forbidden": stack.Forbid} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stack.New(t, stack.BehindProxy())
			release := func(message string) *builder { return web(s, "api", message).WithReplicas(3).WithRecreate() }
			s.Up(deploying(release("v1")))
			var deletes atomic.Int32
			s.Proxy.Inject(func(r *http.Request) stack.Fault {
				if r.Method != http.MethodDelete || !strings.Contains(r.URL.Path, "/pods/") {
					return ""
				}
				deletes.Add(1)
				return answer
			})
			require.NotContains(t, s.Up(deploying(release("v2"))).Text, "Could not")
			require.Positive(t, deletes.Load())
			requireReplicas(t, s, "api", 3)
			requireAnswer(t, s, "api", "/", "v2")
		})
	}
}
