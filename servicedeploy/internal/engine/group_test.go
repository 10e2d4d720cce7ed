package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

func TestAMonopodWaitsAsItsMostLenientMemberWould(t *testing.T) {
	host := hostSettings([]Settings{
		{Waiter: stored.ByNobody, Rollout: rollout.Options{
			Timeout: time.Minute, Grace: time.Hour, ProbeGrace: time.Hour, UnschedulableGrace: rollout.None, Settle: rollout.None,
			Mask: []string{"a"}, KnownSecrets: map[string][]string{"db": {"x"}},
		}},
		{Rollout: rollout.Options{UnschedulableGrace: time.Second, ToleratedRestarts: 5, Mask: []string{"b"},
			KnownSecrets: map[string][]string{"db": {"y"}}}},
	})
	assert.Equal(t, Settings{Waiter: stored.ByGate, Rollout: rollout.Options{
		Grace: time.Hour, UnschedulableGrace: time.Second, ToleratedRestarts: 5,
		Mask: []string{"a", "b"}, KnownSecrets: map[string][]string{"db": {"x", "y"}},
	}}, host)
}
