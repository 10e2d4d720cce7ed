package pod

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func TestQuantitiesAreSentAsTheAPIServerStoresThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resources := Resources{
			CPULimit:    rapid.StringMatching(`[0-9]{1,4}m|[0-9]{1,3}(\.[0-9]{1,3})?`).Draw(t, "cpu"),
			MemoryLimit: rapid.StringMatching(`[1-9][0-9]{0,3}(\.[0-9]{1,3})?(M|Mi|G|Gi|e6|e9|Ti)|[1-9][0-9]{0,3}000000`).Draw(t, "memory"),
		}
		var problems problem.List
		limits := resources.render(&problems).Limits
		require.Empty(t, problems)
		for given, rendered := range map[string]*resource.Quantity{resources.CPULimit: limits.Cpu(), resources.MemoryLimit: limits.Memory()} {
			sent := outputs.Tree(rendered).(string)
			stored := resource.MustParse(sent)
			stored.RoundUp(resource.Milli)
			require.Equal(t, sent, stored.String())
			require.Equal(t, new(resource.MustParse(given)).Value(), stored.Value())
		}
	})
}
