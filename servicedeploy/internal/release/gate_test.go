package release

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func TestGateStopsAtAFailureAndThenRunsItsFailureSteps(t *testing.T) {
	var ran []string
	check := func(name string, err error) Check {
		return func(context.Context, Session, *Workload) error { ran = append(ran, name); return err }
	}
	onFailure := func(name string, keep bool) FailureStep {
		return func(_ context.Context, _ Session, _ *Workload, err error) error {
			if ran = append(ran, name); keep {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}
	}
	broken := errors.New("broken")
	gate := Gate{[]Check{check("a", nil), check("b", broken), check("c", nil)}, []FailureStep{onFailure("undo", true)}}
	require.EqualError(t, gate.Run(t.Context(), Session{}, nil), "undo: broken")
	gate.OnFailure = []FailureStep{onFailure("forgive", false), onFailure("undo", true)}
	require.NoError(t, gate.Run(t.Context(), Session{}, nil))
	assert.Equal(t, []string{"a", "b", "undo", "a", "b", "forgive"}, ran)
}

func api() *Workload {
	w := &Workload{Kind: rollout.KindDeployment, Metadata: metav1.ObjectMeta{Namespace: "default", Name: "api", UID: "ours"}}
	w.Metadata.Annotations, w.Spec.Selector.MatchLabels = map[string]string{stored.SkipAwait: "true"}, stored.Selector("api")
	return w
}

const asleep = `{metadata: {name: api, uid: ours}, spec: {replicas: 0, paused: %t, selector: {matchLabels: {app: api}}}}`

func TestWait(t *testing.T) {
	withRig(t, "it says what to do in a stack", func(t *testing.T, r *rig) {
		require.ErrorContains(t, Rollout{}.Wait(t.Context(), r.Session, api()), "If it was deleted, run `pulumi up --refresh`")
		r.put("deployments", fmt.Sprintf(asleep, true))
		err := Rollout{}.Wait(t.Context(), r.Session, api())
		require.ErrorContains(t, err, "Someone changed it outside this stack")
		assert.NotContains(t, err.Error(), "Do not refresh")

		old := api()
		old.Metadata.Annotations = nil
		require.ErrorContains(t, Rollout{}.Wait(t.Context(), r.Session, old), "Do not refresh")
	})
	withRig(t, "without a cluster it leaves a rollout to the provider, and nothing else", func(t *testing.T, r *rig) {
		r.Unreachable = errors.New("no kubeconfig")
		require.NoError(t, Rollout{}.Wait(t.Context(), r.Session, api()))
		assert.Contains(t, r.lines[0], "The provider waited")
		require.ErrorIs(t, WaitForCondition(t.Context(), r.Session, rollout.Condition{}, rollout.Options{}), r.Unreachable)
		require.ErrorIs(t, WaitForOutside(t.Context(), r.Session, rollout.Target{}, rollout.Options{}), r.Unreachable)
	})
	withRig(t, "an outside workload has the grace to appear", func(t *testing.T, r *rig) {
		target := rollout.Target{Kind: rollout.KindDeployment, Namespace: "default", Name: "api"}
		require.ErrorContains(t, WaitForOutside(t.Context(), r.Session, target, rollout.Options{}), "raise Options.Grace")
		time.AfterFunc(5*time.Second, func() { r.put("deployments", fmt.Sprintf(asleep, true)) })
		require.ErrorContains(t, WaitForOutside(t.Context(), r.Session, target, rollout.Options{}), "Paused")
	})
	withRig(t, "a workload at zero is not awake", func(t *testing.T, r *rig) {
		r.put("deployments", fmt.Sprintf(asleep, false))
		require.ErrorContains(t, RequireAwake(t.Context(), r.Session, api()), "scaled to zero outside this stack")
	})
}

func TestWarnOfRivals(t *testing.T) {
	withRig(t, "only others that run", func(t *testing.T, r *rig) {
		for owner, replicas := range map[string]int{"ours": 1, "replaced": 1, "asleep": 0, "rival": 1} {
			r.put("replicasets", fmt.Sprintf(`{metadata: {name: %s-1, labels: {app: api}, ownerReferences: [{kind: Deployment, name: %[1]s, uid: %[1]s, controller: true}]},
				spec: {replicas: %d}}`, owner, replicas))
		}
		WarnOfRivals(t.Context(), r.Session, api(), "replaced 2026-01-01T00:00:00Z")
		require.Len(t, r.lines, 1)
		assert.Contains(t, r.lines[0], "Deployment default/rival also have the label app=api")
	})
}
