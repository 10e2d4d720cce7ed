package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// declaredClaims holds, by claim name, the namespaces in which the program makes one.
type declaredClaims struct {
	mutex      sync.Mutex
	namespaces map[string][]*laterText
}

// laterText is an output's value, kept apart from the output so that it does not hold the program in memory.
type laterText struct {
	done chan struct{}
	text string
}

// declareClaim records that the program makes this claim.
func declareClaim(ctx *pulumi.Context, name string, namespace pulumi.StringOutput) {
	later := &laterText{done: make(chan struct{})}
	go func() {
		defer close(later.done)
		_ = outputs.Await(ctx.Context(), namespace, &later.text) // Unknown matches no namespace.
	}()
	declared := outputs.PerRun[declaredClaims](ctx)
	declared.mutex.Lock()
	defer declared.mutex.Unlock()
	if declared.namespaces == nil {
		declared.namespaces = map[string][]*laterText{}
	}
	declared.namespaces[name] = append(declared.namespaces[name], later)
}

// isDeclared reports whether the program has made this claim so far.
func isDeclared(ctx *pulumi.Context, claim stored.Claim) bool {
	declared := outputs.PerRun[declaredClaims](ctx)
	declared.mutex.Lock()
	namespaces := declared.namespaces[claim.Name]
	declared.mutex.Unlock()
	return slices.ContainsFunc(namespaces, func(later *laterText) bool {
		<-later.done
		return later.text == claim.Namespace
	})
}

// lateDeclarations is how long a program gets to declare a service, as after a slow lookup, before that counts as removed.
const lateDeclarations = 3 * time.Second

// declaredOwners holds the components that have a workload in the program.
type declaredOwners struct {
	sync.Map
	waited sync.Once
}

func declareOwner(ctx *pulumi.Context, owner string) {
	outputs.PerRun[declaredOwners](ctx).Store(owner, true)
}

func stackOf(ctx *pulumi.Context) workload.Stack {
	owners := outputs.PerRun[declaredOwners](ctx)
	return workload.Stack{Prefix: ctx.Project() + "/" + ctx.Stack() + "/", Declares: func(owner string) bool {
		if _, declared := owners.Load(owner); !declared {
			owners.waited.Do(func() { time.Sleep(lateDeclarations) })
		}
		_, declared := owners.Load(owner)
		return declared
	}}
}
