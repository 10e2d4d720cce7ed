package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// links has, for one program, the services on both sides of each variable that Kubernetes sets for a Service.
type links struct {
	mutex sync.Mutex
	sides map[link]linkSides
}

type link struct{ namespace, variable string }

type linkSides struct {
	made    bool
	readers []string
}

// warnOfLinks warns once for each reader, whichever side is registered first.
func (c *component) warnOfLinks() {
	if c.err != nil || c.plan.MakesLink == "" && c.plan.MindsLinks == nil {
		return
	}
	all := outputs.PerRun[links](c.ctx)
	pulumi.All(c.state.URN(), c.table.Input(c.plan.Address.Namespace)).ApplyT(func(values []any) (_ bool, err error) {
		all.mutex.Lock()
		defer all.mutex.Unlock()
		if all.sides == nil {
			all.sides = map[link]linkSides{}
		}
		for variable := range sets.New(c.plan.MindsLinks...).Insert(c.plan.MakesLink) {
			key := link{values[1].(string), variable}
			sides := all.sides[key]
			if sides.made = sides.made || variable == c.plan.MakesLink; slices.Contains(c.plan.MindsLinks, variable) {
				sides.readers = append(sides.readers, c.plan.Subject)
			}
			for sides.made && len(sides.readers) > 0 {
				service := strings.ToLower(strings.TrimSuffix(variable, "_PORT"))
				warning := fmt.Sprintf("%s: the Service %q makes Kubernetes set %s=tcp://... in its pods, which is not a port; "+
					"add WithoutServiceLinks, or rename that Service", sides.readers[0], service, variable)
				err = errors.Join(err, c.ctx.Log.Warn(warning, nil))
				sides.readers = sides.readers[1:]
			}
			all.sides[key] = sides
		}
		return true, err
	})
}
