package arbitrary

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestAnyProgramIsRefusedWholeOrRendersTheSameTwice(t *testing.T) {
	refused := 0
	const seeds = 200
	for seed := range seeds {
		program := Program("shop").Example(seed)
		first, err := deploytest.Try(program)
		second, again := deploytest.Try(program)
		if err != nil {
			refused++
			require.Empty(t, first.Resources(), "seed %d: %v", seed, err)
			require.EqualError(t, again, err.Error(), "seed %d", seed)
			require.NotContains(t, err.Error(), "\x00", "seed %d", seed)
			continue
		}
		require.Equal(t, first.YAML(), second.YAML(), "seed %d", seed)
	}
	assert.InDelta(t, 0.5, float64(refused)/seeds, 0.35, "the programs must fall on both sides")
}
