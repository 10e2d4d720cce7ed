package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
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
