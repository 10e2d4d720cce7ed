package main

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

// putMember stores a pinned member of the group shop, which runs the second of two releases.
func putMember(t *testing.T, s *clustertest.Server, name string, stage int) {
	history := stored.History{Kind: "Deployment", Name: name, Group: "shop", Stage: stage, Pinned: []string{"3"}}
	for number := 1; number <= 2; number++ {
		pod := map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"image": fmt.Sprint("app:", number)}}}}
		history.Releases = append(history.Releases, stored.Release{Number: number, Result: stored.Passed, Template: pod})
	}
	text, err := json.Marshal(history)
	require.NoError(t, err)
	labels := map[string]string{stored.HistoryLabel: history.Kind, stored.GroupLabel: history.Group}
	s.Put("configmaps", &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: stored.HistoryName(history.Kind, name), Namespace: "default", Labels: labels},
		Data:       map[string]string{stored.HistoryKey: string(text)},
	})
	live := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default"}}
	live.APIVersion, live.Kind, live.Spec.Template.Spec.Containers = "apps/v1", history.Kind, []corev1.Container{{Image: "app:2"}}
	s.Put("deployments", live)
}

func TestTheCommandsTakeAGroup(t *testing.T) {
	s := clustertest.New(t)
	api := httptest.NewServer(s)
	defer api.Close()
	putMember(t, s, "api", 1)
	putMember(t, s, "db", 0)
	run := func(arguments string) string {
		code, stdout, stderr := invoke(t, "servicedeploy", arguments+" --group shop --server "+api.URL)
		require.Zero(t, code, stderr)
		return stdout
	}
	status := func() string {
		var all struct {
			Items []struct {
				Name    string
				Running int
				Pinned  bool
			}
		}
		require.NoError(t, json.Unmarshal([]byte(run("status -o json")), &all))
		return fmt.Sprint(all.Items)
	}
	assert.Regexp(t, `deployment/api +1 .* would go back\ndeployment/db +1 .* would go back\n`, run("rollback --dry-run"))
	assert.Empty(t, s.Writes())
	assert.Equal(t, "[{db 2 true} {api 2 true}]", status())
	run("unpin")
	assert.Equal(t, "[{db 2 false} {api 2 false}]", status())
}
