//go:build e2e

package bench_test

import (
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/library"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/bench/scenario"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// prepareSlowFailures returns what times the library on every other fault, once each. It is for the ten minutes in
// which the peers wait, since two of them take as long.
func prepareSlowFailures(rig *rig) func() table {
	trials := make([]trial, len(library.Faults))
	for i, fault := range library.Faults {
		s := scenario.Healthy(1)
		s.Fault = fault.Name
		if trials[i] = rig.trial(libraryTool, s); fault.Name == library.OverQuota {
			kube.Kubectl(rig.b, "-n", trials[i].Namespace, "create", "quota", "none", "--hard=pods=0")
		}
	}
	return func() table {
		rows, results := table{{"Fault", "Reason", "Time"}}, make([]outcome, len(trials))
		var slowest sync.WaitGroup
		for i, fault := range library.Faults {
			run := func() { results[i] = trials[i].up.run(rig.b.Context()) }
			if fault.LastsUntilTimeout {
				slowest.Go(run)
				time.Sleep(10 * time.Second) // The peers, and then this one, are still starting.
			} else {
				run()
			}
		}
		slowest.Wait()
		for i, fault := range library.Faults {
			assert.Error(rig.b, results[i].err, fault.Name)
			assert.Contains(rig.b, results[i].output, string(fault.Reason), fault.Name)
			rows.add(fault.Name, "`"+string(fault.Reason)+"`", samples{results[i].seconds}.seconds())
		}
		return rows
	}
}
