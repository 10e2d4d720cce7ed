package bench_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
)

// BenchmarkGrowth runs one large monopod, and one long chain of variables, at two sizes under mocks.
func BenchmarkGrowth(b *testing.B) {
	const image = pulumi.String("example.com/app:1")
	monopod := func(members int) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			group := servicedeploy.NewGroup("all").AsMonopod(true)
			for i := range members {
				group.Add(servicedeploy.New(fmt.Sprint("m", i), image))
			}
			_, err := group.Deploy(ctx)
			return err
		}
	}
	chain := func(variables int) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			service := servicedeploy.New("api", image)
			for i := range variables {
				service.WithEnv(fmt.Sprintf("V%05d", i), pulumi.String(fmt.Sprintf("$(V%05d)", i+1)))
			}
			_, err := service.Deploy(ctx)
			return err
		}
	}
	r := report{tables: []table{{{"Program", "Size", "Time"}}}}
	for _, grown := range []struct {
		name    string
		size    int
		program func(int) pulumi.RunFunc
	}{{"Monopod members", 200, monopod}, {"Chained variables", 1000, chain}} {
		var medians []float64
		for _, size := range []int{grown.size, 10 * grown.size} {
			b.Run(fmt.Sprintf("%s/%d", grown.name, size), func(b *testing.B) {
				times := runMocked(b, grown.program(size), 1).time
				r.tables[0].add(grown.name, strconv.Itoa(size), times.seconds())
				medians = append(medians, times.median())
			})
		}
		if len(medians) == 2 { // -bench may have left either out.
			r.atMost(grown.name+": time for 10 times as many", 10*linearSlack, medians[1]/medians[0])
		}
	}
	r.print(b)
}
