package engine

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARushLastsUntilAllHaveHadTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all turns
		var through atomic.Int32
		arrive := func() {
			go func() { all.take(2); through.Add(1) }()
			synctest.Wait()
		}
		rushing := func() (is bool) {
			synctest.Wait()
			all.duringRush(func(context.Context) { is = true })
			return is
		}
		for range 2 { // A later line has a rush of its own.
			through.Store(0)
			arrive()
			arrive()
			assert.False(t, rushing(), "there is a worker for each")
			arrive()
			arrive()
			for _, want := range []int32{2, 3, 4, 4} {
				time.Sleep(time.Minute)
				assert.True(t, rushing())
				assert.Equal(t, want, through.Load())
				all.pass()
			}
			assert.True(t, rushing(), "the last Services are still to come")
			time.Sleep(headStart)
			assert.False(t, rushing())
		}
	})
}
