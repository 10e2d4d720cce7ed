package configref

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/provider"
)

// batch lets a program sweep each namespace once, after all of its releases and before Pulumi deletes anything.
type batch struct {
	mutex   sync.Mutex
	pending int
	places  map[place]bool
	swept   chan struct{}
}

// SweepAfter asks for a sweep of the namespace in metadata, in the cluster that located leads to. Once the engine is
// done with the resource last, prepare runs in the background and says whether the sweep is due.
// An error fails the program, so that Pulumi deletes no owner.
func SweepAfter(ctx *pulumi.Context, last pulumi.Resource, located pulumi.AnyOutput, metadata pulumi.Output, prepare func() (bool, error)) {
	if ctx.RunningWithMocks() {
		return
	}
	b := outputs.PerRun[batch](ctx)
	swept := b.join()
	_, resolve, _ := ctx.NewOutput() // The program waits for it.
	go func() {
		defer resolve(nil)
		// A resource that has failed, or that an update has left out, has no namespace to sweep.
		var object metav1.ObjectMeta
		unwritten := errors.Join(outputs.Await(ctx.Context(), last.URN(), new(string)), outputs.Await(ctx.Context(), metadata, &object))
		due, err := prepare()
		var here *place
		found, _ := provider.Await(ctx.Context(), located)
		if due && unwritten == nil && !ctx.DryRun() && found != nil && found.Unreachable == nil {
			here = &place{found.Cluster, object.Namespace}
		}
		places, isLast := b.leave(here)
		for p := range places {
			if failure := p.sweep(ctx.Context()); cluster.Denied(failure) {
				_ = ctx.Log.Warn(fmt.Sprintf("Old Secrets and ConfigMaps may stay longer than they are needed: %v", failure), nil)
			} else if failure != nil {
				err = errors.Join(err, fmt.Errorf("an old Secret or ConfigMap may be in use, so this update deletes nothing: %w", failure))
			}
		}
		if err != nil {
			_ = outputs.FailProgram(ctx, last, err) // If this fails, last has failed the program already.
		}
		if isLast {
			close(swept)
		}
		<-swept // The program may not wait for one that joined late.
	}()
}

// join counts one more caller. The channel is closed once the last has left and has swept.
func (b *batch) join() (swept chan struct{}) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.pending++; b.pending == 1 {
		b.places, b.swept = map[place]bool{}, make(chan struct{})
	}
	return b.swept
}

// leave notes a place, which may be nil. The last to leave gets them all.
func (b *batch) leave(here *place) (places map[place]bool, isLast bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if here != nil {
		b.places[*here] = true
	}
	if b.pending--; b.pending > 0 {
		return nil, false
	}
	return b.places, true
}
