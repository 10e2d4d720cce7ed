package gate

import (
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/release"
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

// DeclareClaim records that the program makes this claim.
func DeclareClaim(ctx *pulumi.Context, name string, namespace pulumi.StringOutput) {
	later := &laterText{done: make(chan struct{})}
	go func() {
		defer close(later.done)
		_ = leaf.Await(ctx.Context(), namespace, &later.text) // Unknown matches no namespace.
	}()
	declared := leaf.PerRun[declaredClaims](ctx)
	declared.mutex.Lock()
	defer declared.mutex.Unlock()
	if declared.namespaces == nil {
		declared.namespaces = map[string][]*laterText{}
	}
	declared.namespaces[name] = append(declared.namespaces[name], later)
}

// IsDeclared reports whether the program has made this claim so far.
func IsDeclared(ctx *pulumi.Context, namespace, name string) bool {
	declared := leaf.PerRun[declaredClaims](ctx)
	declared.mutex.Lock()
	namespaces := declared.namespaces[name]
	declared.mutex.Unlock()
	return slices.ContainsFunc(namespaces, func(later *laterText) bool {
		<-later.done
		return later.text == namespace
	})
}

// KeepClaim makes sure that a claim which the program mounts, and no longer makes, outlives this update.
// doomed says that it is known to have had DeleteWithService, so that the update must not go on unless this works.
func (g *Guard) KeepClaim(waiting Waiting, namespace, name string, doomed bool) error {
	keep := func(c *connection) error {
		freed, err := release.KeepClaim(g.ctx.Context(), c.client, namespace, name)
		if err != nil || !freed {
			return err
		}
		return g.ctx.Log.Info(fmt.Sprintf("The claim %s/%s had DeleteWithService. It is still mounted, so it now stays until you delete it.", namespace, name),
			&pulumi.LogArgs{Resource: waiting.Status})
	}
	if !doomed {
		return g.precaution(waiting, "check that the claim "+name+" stays", keep)
	}
	connection, err := waiting.Cluster.get(g.ctx.Context())
	switch {
	case err != nil || connection.offline:
		return err
	case connection.unknown != nil:
		err = connection.unknown
	default:
		err = keep(connection)
	}
	if err != nil {
		return fmt.Errorf("the claim %s/%s would be deleted while %q still mounts it, so this update deletes nothing; "+
			"turn DeleteWithService off in one update, and use ExistingClaim in the next: %w", namespace, name, g.name, err)
	}
	return nil
}
