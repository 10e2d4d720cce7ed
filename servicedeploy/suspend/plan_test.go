package suspend

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func scalable(replicas int32) *object {
	o := &object{Kind: Deployment, Metadata: metav1.ObjectMeta{UID: "workload", ResourceVersion: "7"}}
	o.Spec.Replicas = replicas
	o.Spec.Selector = &metav1.LabelSelector{}
	return o
}

func saved(replicas int32, count string) *object {
	o := scalable(replicas)
	o.Metadata.Annotations = map[string]string{"servicedeploy/suspended-replicas": count}
	return o
}

func cronJob(paused, marked bool) *object {
	o := scalable(0)
	o.Kind, o.Spec.Suspend = CronJob, paused
	if marked {
		o.Metadata.Annotations = map[string]string{"servicedeploy/suspended": "true"}
	}
	return o
}

// The patches are spelled out because clusters store them.
func TestPlans(t *testing.T) {
	const (
		count = `{"metadata":{"resourceVersion":"7","annotations":{"servicedeploy/suspended-replicas":`
		mark  = `{"metadata":{"resourceVersion":"7","annotations":{"servicedeploy/suspended":`
		none  = "null"
	)
	for _, c := range []struct {
		name      string
		action    action
		found     *object
		patch     string
		suspended bool
		replicas  int32
	}{
		{"running", suspending, scalable(3), count + `"3"}},"spec":{"replicas":0}}`, true, 3},
		{"stale count", suspending, saved(2, "5"), count + `"2"}},"spec":{"replicas":0}}`, true, 2},
		{"twice", suspending, saved(0, "3"), none, true, 3},
		{"off on purpose", suspending, scalable(0), count + `"0"}},"spec":{"replicas":0}}`, true, 0},
		{"bad count", suspending, saved(0, "many"), none, true, 0},
		{"CronJob", suspending, cronJob(false, false), mark + `"true"}},"spec":{"suspend":true}}`, true, 0},
		{"CronJob twice", suspending, cronJob(true, true), none, true, 0},
		{"CronJob paused by hand", suspending, cronJob(true, false), none, true, 0},

		{"suspended", resuming, saved(0, "3"), count + `null}},"spec":{"replicas":3}}`, false, 3},
		{"twice", resuming, scalable(3), none, false, 3},
		{"stale count", resuming, saved(2, "many"), count + `null}}}`, false, 2},
		{"off on purpose", resuming, saved(0, "0"), count + `null}},"spec":{"replicas":0}}`, true, 0},
		{"CronJob", resuming, cronJob(true, true), mark + `null}},"spec":{"suspend":false}}`, false, 0},
		{"CronJob twice", resuming, cronJob(false, false), none, false, 0},
		{"CronJob with a stale mark", resuming, cronJob(false, true), mark + `null}},"spec":{"suspend":false}}`, false, 0},
		{"CronJob paused by hand", resuming, cronJob(true, false), none, true, 0},
	} {
		t.Run(c.action.verb+" "+c.name, func(t *testing.T) {
			p, err := c.action.plan(c.found, Options{FallbackReplicas: 9})
			require.NoError(t, err)
			body, err := json.Marshal(p.patch)
			require.NoError(t, err)
			assert.JSONEq(t, c.patch, string(body))
			assert.Equal(t, c.suspended, p.suspended)
			assert.Equal(t, c.replicas, p.replicas)
		})
	}
}

func TestUnusableCountNeedsAFallback(t *testing.T) {
	for want, found := range map[string]*object{
		"without the annotation": scalable(0),
		`is ""`:                  saved(0, ""),
		`is "three"`:             saved(0, "three"),
		`is "-1"`:                saved(0, "-1"),
		`is "1.5"`:               saved(0, "1.5"),
		`is "4294967297"`:        saved(0, "4294967297"),
	} {
		_, err := planResume(found, Options{})
		require.ErrorIs(t, err, ErrNoSavedCount)
		require.ErrorContains(t, err, want)

		p, err := planResume(found, Options{FallbackReplicas: 2})
		require.NoError(t, err)
		assert.Equal(t, new(int32(2)), p.patch.Spec.Replicas)
	}
}

func TestSuspendNeverDeletesVolumes(t *testing.T) {
	o := scalable(1)
	o.Kind, o.Spec.ClaimRetention.WhenScaled = StatefulSet, "Delete"
	_, err := planSuspend(o, Options{})
	assert.ErrorContains(t, err, "would delete its volumes")
}
