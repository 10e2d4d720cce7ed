package syncer_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	k8stesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

// cluster is a fake API server with the widget "ns/a", which is synced hourly.
type cluster struct {
	t      *testing.T
	client *fake.FakeDynamicClient
	calls
}

func newCluster(t *testing.T) *cluster {
	widget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
	widget.SetNamespace("ns")
	widget.SetName("a")
	widget.SetUID("u1")
	widget.SetGeneration(1)
	widget.SetAnnotations(map[string]string{"my.sync/enabled": "true", "my.sync/period": "1h"})
	return &cluster{t: t, client: fake.NewSimpleDynamicClient(runtime.NewScheme(), widget)}
}

func (c *cluster) watch(opts syncer.Options) (stop func()) {
	opts.Logger = quiet
	return background(c.t, func(ctx context.Context) error {
		return syncer.Watch(ctx, c.client, syncer.Objects{Resource: widgets, Prefix: "my.sync"}, c.sync, opts)
	})
}

func (c *cluster) widget() *unstructured.Unstructured {
	obj, err := c.client.Resource(widgets).Namespace("ns").Get(context.Background(), "a", metav1.GetOptions{})
	require.NoError(c.t, err)
	return obj
}

func (c *cluster) patch(text string) {
	patch, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(c.t, err)
	_, err = c.client.Resource(widgets).Namespace("ns").Patch(context.Background(), "a",
		"application/merge-patch+json", patch, metav1.PatchOptions{})
	require.NoError(c.t, err)
}

func (c *cluster) status() syncer.Status {
	synctest.Wait()
	status, err := syncer.ReadStatus(context.Background(), c.client, c.widget())
	require.NoError(c.t, err)
	return status
}

func (c *cluster) starts() string { return strings.Join(c.of("ns/a"), " ") }

func TestWatchFollowsTheObject(t *testing.T) {
	for name, c := range map[string]struct {
		patch, want string
		opts        syncer.Options
		reason      syncer.Reason
	}{
		"its own writes and other noise": {patch: `{metadata: {labels: {a: b}}}`, want: "0s 1h0m0s", reason: syncer.ReasonSucceeded},
		"a new generation":               {patch: `{metadata: {generation: 2}}`, want: "0s 10m0s", reason: syncer.ReasonSucceeded},
		"a new generation, ignored": {
			patch: `{metadata: {generation: 2}}`, want: "0s 1h0m0s",
			reason: syncer.ReasonSucceeded, opts: syncer.Options{IgnoreChanges: true},
		},
		"a new period": {
			patch: `{metadata: {annotations: {my.sync/period: 45m}}}`, want: "0s 45m0s", reason: syncer.ReasonSucceeded,
		},
		"a bad period": {
			patch: `{metadata: {annotations: {my.sync/period: soon}}}`, want: "0s", reason: syncer.ReasonInvalidSpec,
		},
		"annotations removed": {patch: `{metadata: {annotations: null}}`, want: "0s", reason: syncer.ReasonDisabled},
		"re-created":          {patch: `{metadata: {uid: u2}, status: null}`, want: "0s 10m0s", reason: syncer.ReasonSucceeded},
		"being deleted": {
			patch: `{metadata: {deletionTimestamp: "2000-01-01T00:10:00Z"}}`, want: "0s", reason: syncer.ReasonSucceeded,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				k := newCluster(t)
				k.watch(c.opts)
				until("10m")
				k.patch(c.patch)
				until("1h")
				require.Equal(t, c.want, k.starts())
				require.Equal(t, c.reason, k.status().Reason)
				require.Equal(t, k.widget().GetGeneration(), k.status().ObservedGeneration)
			})
		})
	}
}

func TestWatchLeavesOtherObjectsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.patch(`{metadata: {annotations: {my.sync/enabled: null, my.sync/period: null, sync.servicedeploy/enabled: "true"}}}`)
		k.client.ClearActions()
		k.watch(syncer.Options{})
		until("1h")
		require.Empty(t, k.starts())
		for _, action := range k.client.Actions() {
			require.Contains(t, []string{"list", "watch"}, action.GetVerb())
		}
	})
}

func TestWatchDropsADeletedObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.watch(syncer.Options{})
		require.NoError(t, k.client.Tracker().Delete(widgets, "ns", "a"))
		until("3h")
		require.Equal(t, "0s", k.starts())
	})
}

func TestProvisioningObjectIsPutOff(t *testing.T) {
	for _, status := range []string{
		`{observedGeneration: 0}`,
		`{phase: Pending}`,
		`{conditions: [{type: Ready, status: "False", reason: Creating}]}`,
		`{conditions: [{type: Reconciling, status: "True"}]}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			k := newCluster(t)
			k.patch("status: " + status)
			k.watch(syncer.Options{})
			until("150m")
			require.Equal(t, syncer.ReasonPostponed, k.status().Reason, status)
			k.patch(`status: {observedGeneration: 1, phase: null, conditions: [{type: Ready, status: "False", reason: Broken}]}`)
			require.True(t, k.status().Synchronized(), status)
			require.Equal(t, "2h30m0s", k.starts(), status)
		})
	}
}

func TestChangeDuringASyncIsNotCalledSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.then = takes(time.Minute)
		k.watch(syncer.Options{IgnoreChanges: true})
		k.patch(`{metadata: {generation: 2}}`)
		until("2m")
		require.True(t, k.status().Synchronized())
		require.EqualValues(t, 1, k.status().ObservedGeneration)
	})
}

func TestFuncThatAlwaysChangesItsObjectIsSlowedDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.then = func(context.Context, syncer.Item) error {
			widget := k.widget()
			widget.SetGeneration(widget.GetGeneration() + 1)
			return k.client.Tracker().Update(widgets, widget, "ns")
		}
		k.watch(syncer.Options{})
		until("20s")
		require.Equal(t, "0s 0s 1s 3s 7s 15s", k.starts())
	})
}

func TestRemovedStatusIsPutBackWithoutASync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.watch(syncer.Options{})()
		k.watch(syncer.Options{})
		want := k.status()
		for _, at := range []string{"10m", "20m"} {
			until(at)
			k.patch(`status: {conditions: [{type: Ready, status: "True"}]}`)
			require.Equal(t, want, k.status())
		}
		require.Equal(t, "0s", k.starts())
	})
}

func TestStatusThatIsAlwaysRemovedIsPutBackWithBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.watch(syncer.Options{})
		var putBack []string
		for ; time.Since(epoch) < 20*time.Second; time.Sleep(time.Second) {
			for k.status().Synchronized() && len(putBack) < 20 {
				putBack = append(putBack, time.Since(epoch).String())
				k.patch(`status: null`)
			}
		}
		require.Equal(t, "0s 0s 1s 3s 7s 15s", strings.Join(putBack, " "))
	})
}

func TestWatchRestart(t *testing.T) {
	for name, c := range map[string]struct{ patch, want string }{
		"from the stored time": {`{}`, "0s 1h0m0s"},
		"changed meanwhile":    {`{metadata: {generation: 2}}`, "0s 20m0s"},
		"times dropped by another controller": {`status: {conditions: [{type: SYNCHRONIZED, status: "True", reason: Succeeded,
			observedGeneration: 1, lastTransitionTime: "2000-01-01T00:00:00Z"}]}`, "0s 1h0m0s"},
		"unreadable": {`status: {conditions: [{type: SYNCHRONIZED, status: "True", nextSyncTime: soon}]}`, "0s 20m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				k := newCluster(t)
				k.watch(syncer.Options{})()
				k.patch(c.patch)
				until("20m")
				k.watch(syncer.Options{})
				until("1h")
				require.Equal(t, c.want, k.starts())
			})
		})
	}
}

// servedAfter has lists answer 404 for a while, as they do for a kind that was just defined.
func (c *cluster) servedAfter(delay time.Duration) {
	served := time.Now().Add(delay)
	c.client.PrependReactor("list", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
		return time.Now().Before(served), nil, apierrors.NewNotFound(widgets.GroupResource(), "")
	})
}

func TestWatchWaitsForAKindThatIsNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.servedAfter(3 * time.Second)
		k.watch(syncer.Options{})
		until("1m")
		require.Equal(t, "3s", k.starts())
	})
}

func TestWatchGivesUpOnAnUnknownKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := newCluster(t)
		k.servedAfter(time.Hour)
		watch := func(ctx context.Context) (time.Duration, error) {
			began := time.Now()
			err := syncer.Watch(ctx, k.client, syncer.Objects{Resource: widgets}, k.sync, syncer.Options{})
			return time.Since(began), err
		}
		took, err := watch(t.Context())
		require.ErrorContains(t, err, "cannot list widgets.example.com")
		require.True(t, apierrors.IsNotFound(err))
		require.Equal(t, 10*time.Second, took)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		took, err = watch(ctx)
		require.NoError(t, err)
		require.Equal(t, time.Second, took)
	})
}

func TestWatchMisuse(t *testing.T) {
	err := syncer.Watch(t.Context(), nil, syncer.Objects{Prefix: "a/b", LabelSelector: "a b"}, nil, syncer.Options{})
	for _, want := range []string{"sync function", "prefix", "client", "resource", "label selector"} {
		require.ErrorContains(t, err, want)
	}

	k := newCluster(t)
	k.client.PrependReactor("list", "*", func(k8stesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("forbidden")
	})
	err = syncer.Watch(t.Context(), k.client, syncer.Objects{Resource: widgets}, k.sync, syncer.Options{})
	require.ErrorContains(t, err, "cannot list widgets.example.com")
}
