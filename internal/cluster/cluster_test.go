package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func TestALingeringConnectionServesTheNextUseAndThenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := NewLingering(&rest.Config{Host: "cluster.invalid"})
		require.NoError(t, err)
		useAfter := func(pause time.Duration) (used *Connection) {
			time.Sleep(pause)
			require.NoError(t, c.Use(func(conn *Connection) error { used = conn; return nil }))
			return used
		}
		first := useAfter(0)
		assert.Same(t, first, useAfter(2*time.Second))
		assert.Same(t, first, useAfter(2*time.Second))
		assert.NotSame(t, first, useAfter(4*time.Second))
	})
}

func TestALingeringWatchServesTheNextViewAndThenEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := clustertest.New(t)
		c, err := NewLingering(s.Config())
		require.NoError(t, err)
		seesAfter := func(pause time.Duration, name string) {
			s.Put("events", &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "shop", UID: types.UID(name)}})
			time.Sleep(pause)
			require.NoError(t, c.Use(func(conn *Connection) error {
				view := conn.Watch(Source{Resource: Events, Namespace: "shop", KeepAll: true}, Named(name), make(chan struct{}, 1))
				defer view.Close()
				synctest.Wait()
				assert.Len(t, view.Objects(), 1, name)
				return nil
			}))
		}
		seesAfter(0, "first")
		seesAfter(2*time.Second, "second")
		seesAfter(2*time.Second, "third")
		assert.Len(t, s.Requests("list"), 1)
		seesAfter(4*time.Second, "late")
		assert.Len(t, s.Requests("list"), 2)
		time.Sleep(4 * time.Second)
	})
}
