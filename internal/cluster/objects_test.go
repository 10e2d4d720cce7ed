package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func deployments(t *testing.T) (*clustertest.Server, Objects[appsv1.Deployment]) {
	t.Helper()
	s := clustertest.New(t)
	for name, namespace := range map[string]string{"web": "shop", "api": "shop", "other": "bank"} {
		s.Put("deployments", &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: namespace, UID: types.UID(name), Generation: 1, Labels: map[string]string{"app": name},
		}})
	}
	c, err := New(s.Config())
	require.NoError(t, err)
	return s, Deployments.In(c, "shop")
}

func TestReads(t *testing.T) {
	s, shop := deployments(t)
	web, err := shop.Get(t.Context(), "web")
	require.NoError(t, err)
	assert.EqualValues(t, "web", web.UID)
	assert.Equal(t, "pulumi-servicedeploy", s.Requests()[0].Header.Get("User-Agent"))

	_, err = shop.Get(t.Context(), "other")
	assert.True(t, apierrors.IsNotFound(err))
	assert.EqualError(t, err, `cannot get deployments.apps in namespace shop: deployments "other" not found`)

	all, err := shop.List(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, all, 2)
	some, err := shop.List(t.Context(), labels.Set{"app": "web"})
	require.NoError(t, err)
	assert.Equal(t, []appsv1.Deployment{*web}, some)
}

func TestPatches(t *testing.T) {
	s, shop := deployments(t)
	merged, err := shop.Patch(t.Context(), "web", types.MergePatchType, json.RawMessage(`{"spec":{"replicas":2}}`), "us")
	require.NoError(t, err)
	assert.Equal(t, new(int32(2)), merged.Spec.Replicas)
	assert.EqualValues(t, 2, merged.Generation)

	replaced, err := shop.Patch(t.Context(), "web", types.JSONPatchType,
		[]map[string]any{{"op": "replace", "path": "/spec/replicas", "value": 3}}, "us")
	require.NoError(t, err)
	assert.Equal(t, new(int32(3)), replaced.Spec.Replicas)

	claim := func(version string) any {
		return map[string]any{"metadata": map[string]any{"resourceVersion": version}, "spec": map[string]any{"replicas": 4}}
	}
	_, err = shop.Apply(t.Context(), "web", claim(merged.ResourceVersion), "us", false)
	assert.True(t, apierrors.IsConflict(err), "%v", err)
	_, err = shop.Apply(t.Context(), "web", claim(replaced.ResourceVersion), "us", true)
	require.NoError(t, err)

	var stored appsv1.Deployment
	require.True(t, s.Load("deployments", "shop", "web", &stored))
	assert.Equal(t, new(int32(4)), stored.Spec.Replicas)
	var sent []string
	for _, r := range s.Writes() {
		sent = append(sent, r.Verb+" "+r.Query.Encode())
	}
	assert.Equal(t, []string{
		"patch fieldManager=us", "patch fieldManager=us", "apply fieldManager=us&force=false", "apply fieldManager=us&force=true",
	}, sent)
}

func TestCreateAndDelete(t *testing.T) {
	s, shop := deployments(t)
	canary := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "canary"}}
	created, err := shop.Create(t.Context(), canary, "us")
	require.NoError(t, err)
	_, err = shop.Create(t.Context(), canary, "us")
	assert.True(t, apierrors.IsAlreadyExists(err), "%v", err)

	assert.True(t, apierrors.IsConflict(shop.Delete(t.Context(), "canary", "earlier")))
	require.NoError(t, shop.Delete(t.Context(), "canary", created.UID))
	assert.False(t, s.Load("deployments", "shop", "canary", canary))
	assert.True(t, apierrors.IsNotFound(shop.Delete(t.Context(), "canary", created.UID)))
}

func TestAnEmptyNameDoesNotMeanEveryObject(t *testing.T) {
	s, shop := deployments(t)
	assert.ErrorContains(t, shop.Delete(t.Context(), "", "web"), "name is empty")
	assert.Empty(t, s.Requests())
}

func TestForbidden(t *testing.T) {
	s, shop := deployments(t)
	s.Intercept(clustertest.Refuse(http.StatusForbidden, ""))
	_, err := shop.Get(t.Context(), "web")
	assert.True(t, apierrors.IsForbidden(err))
	assert.ErrorContains(t, err, "missing permission to get deployments.apps in namespace shop")
	_, err = shop.Create(t.Context(), &appsv1.Deployment{}, "us")
	assert.True(t, apierrors.IsForbidden(err))
	assert.ErrorContains(t, err, "cannot create deployments.apps in namespace shop")
}

func TestRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, shop := deployments(t)
		s.Intercept(clustertest.Hang)
		_, err := shop.Get(t.Context(), "web")
		assert.ErrorContains(t, err, "no answer within 15s")
		assert.ErrorIs(t, shop.Delete(t.Context(), "web", "web"), context.DeadlineExceeded)
	})
}

// failOnce lets the first request fail, with a status code or else with a cut connection.
func failOnce(s *clustertest.Server, code int) {
	s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		s.Intercept(nil)
		if code == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(code)
		return true
	})
}

func TestARequestIsRepeatedOnlyWhereThatIsSafe(t *testing.T) {
	type objects = Objects[appsv1.Deployment]
	spec := json.RawMessage(`{"spec":{"replicas":2}}`)
	errorOf := func(_ any, err error) error { return err }
	for name, c := range map[string]struct {
		call       func(context.Context, objects) error
		idempotent bool
	}{
		"get":    {func(ctx context.Context, o objects) error { return errorOf(o.Get(ctx, "web")) }, true},
		"list":   {func(ctx context.Context, o objects) error { return errorOf(o.List(ctx, nil)) }, true},
		"apply":  {func(ctx context.Context, o objects) error { return errorOf(o.Apply(ctx, "web", spec, "us", true)) }, true},
		"delete": {func(ctx context.Context, o objects) error { return o.Delete(ctx, "web", "web") }, true},
		"create": {func(ctx context.Context, o objects) error { return errorOf(o.Create(ctx, &appsv1.Deployment{}, "us")) }, false},
		"merge patch": {func(ctx context.Context, o objects) error {
			return errorOf(o.Patch(ctx, "web", types.MergePatchType, spec, "us"))
		}, true},
		"JSON patch": {func(ctx context.Context, o objects) error {
			return errorOf(o.Patch(ctx, "web", types.JSONPatchType, []any{}, "us"))
		}, false},
	} {
		for code, repeated := range map[int]bool{0: c.idempotent, 503: c.idempotent, 429: true, 403: false, 409: false} {
			synctest.Test(t, func(t *testing.T) {
				s, shop := deployments(t)
				failOnce(s, code)
				began := time.Now()
				err := c.call(t.Context(), shop)
				if !repeated {
					assert.Error(t, err, "%s after %d", name, code)
					assert.Len(t, s.Requests(), 1, "%s after %d", name, code)
				} else if assert.NoError(t, err, "%s after %d", name, code) && code != 0 {
					assert.Equal(t, 7*time.Second, time.Since(began), "%s after %d", name, code)
				}
			})
		}
	}
}

func TestRetriesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, shop := deployments(t)
		s.Intercept(clustertest.Refuse(http.StatusServiceUnavailable, ""))
		_, err := shop.Get(t.Context(), "web")
		assert.True(t, apierrors.IsServiceUnavailable(err), "%v", err)
		assert.Len(t, s.Requests(), maxAttempts)

		failOnce(s, 0)
		_, err = shop.Get(t.Context(), "absent")
		assert.True(t, apierrors.IsNotFound(err), "%v", err)
		assert.Len(t, s.Requests(), maxAttempts+2, "a 404 is an answer, also right after a lost connection")
	})
}

func TestTheContextEndsRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, shop := deployments(t)
		failOnce(s, http.StatusTooManyRequests)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := shop.Get(ctx, "web")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.True(t, apierrors.IsTooManyRequests(err), "%v", err)
	})
}

func TestANameCannotLeaveItsPath(t *testing.T) {
	s, shop := deployments(t)
	err := shop.Delete(t.Context(), "../pods", "web")
	assert.ErrorContains(t, err, "invalid resource name")
	assert.True(t, Permanent(err))
	assert.Empty(t, s.Requests())
}
