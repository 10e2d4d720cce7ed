package engine

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// podStart is the least that it takes from a workload's registration to the start of its first container.
const podStart = 500 * time.Millisecond

// Marker is a resource that is up to date only once its wait has passed. A failed wait leaves it
// stale, so the next update waits again, and the engine holds back whatever depends on it.
type Marker struct {
	Stash *Stash
	// Ready resolves once the wait has passed.
	Ready pulumi.BoolOutput
	// written is the marker for what calls no Service.
	written *stash
	// stage is that of its service in a group.
	stage int
}

// stash is Pulumi's Stash, with an output that no Stash has.
type stash struct {
	pulumi.CustomResourceState
	// Input is its latest value, and Output its first.
	Input  pulumi.AnyOutput `pulumi:"input"`
	Output pulumi.AnyOutput `pulumi:"output"`
	Absent pulumi.AnyOutput `pulumi:"absent"`
}

// skipped reports whether the engine has passed the marker over: because something that it needs has failed under
// --continue-on-error, or because it is new and --target leaves it out. The engine then answers as if it had written it,
// and only what is absent from that answer is unknown. It blocks, and says nothing in a preview.
func (s *stash) skipped(ctx context.Context) bool {
	return errors.Is(outputs.Await(ctx, s.Absent, new(any)), outputs.ErrUnknown)
}

// heldUp reports whether a failure has had it skipped. It is false for a marker that is new, or has never had another value.
func (s *stash) heldUp(ctx context.Context) bool {
	var first, latest string
	_ = outputs.Await(ctx, s.Input, &latest) // One that is unknown differs too.
	return s.skipped(ctx) && outputs.Await(ctx, s.Output, &first) == nil && first != latest
}

// Stash is a marker as its dependents see it. A node's proxy routes to a new pod a moment after the Service lists it.
// Only a caller needs to wait for that, so it is the dependents who do, and not the marker.
type Stash struct {
	*stash
	// routed is when the proxies have had their time. It is final once the marker is written.
	routed func() time.Time
}

// URN is what the SDK awaits before it registers a dependent.
func (s *Stash) URN() pulumi.URNOutput {
	return s.stash.URN().ApplyT(func(urn pulumi.URN) pulumi.URN {
		time.Sleep(time.Until(s.routed()))
		return urn
	}).(pulumi.URNOutput)
}

func newMarker(ctx *pulumi.Context, stash *stash, routed func() time.Time) Marker {
	m := Marker{Stash: &Stash{stash, routed}, written: stash}
	m.Ready = stash.URN().ApplyT(func(pulumi.URN) pulumi.BoolOutput {
		// OutputWithDependencies reads its output without a lock, so that one must have resolved already.
		resolved, resolve, _ := pulumi.NewOutput() //nolint:staticcheck // The context may have ended.
		resolve(true)
		passed := []any{pulumi.OutputWithDependencies(ctx.Context(), resolved, m.Stash)}
		// In a preview the input is unknown for a new release, and what uses Ready must not look changed.
		if !ctx.DryRun() {
			passed = append(passed, stash.Input, stash.Absent) // Unknown if it is skipped.
		}
		return pulumi.Unsecret(pulumi.All(passed...).ApplyT(func([]any) bool { return true })).(pulumi.BoolOutput)
	}).(pulumi.BoolOutput)
	return m
}

// stashIn returns the marker of a result of this library, or nil for any other resource.
func stashIn(resource pulumi.Resource) *Stash {
	if value := reflect.Indirect(reflect.ValueOf(resource)); value.Kind() == reflect.Struct {
		if field := value.FieldByName("CustomResource"); field.IsValid() {
			stash, _ := field.Interface().(*Stash)
			return stash
		}
	}
	return nil
}

// forPods is for a dependent whose own pods take a while to start, which covers that part of the proxies' time.
func (s *Stash) forPods() *Stash {
	return &Stash{s.stash, func() time.Time { return s.routed().Add(-podStart) }}
}

// forPods returns the dependencies of a service.
func forPods(dependencies []pulumi.Resource) (earlier []pulumi.Resource) {
	for _, dependency := range dependencies {
		if s := stashIn(dependency); s != nil {
			dependency = s.forPods()
		}
		earlier = append(earlier, dependency)
	}
	return earlier
}

// deadline is a time that hooks set while others read it.
type deadline struct{ nanos atomic.Int64 }

func (d *deadline) setIn(left time.Duration) { d.nanos.Store(time.Now().Add(left).UnixNano()) }
func (d *deadline) get() time.Time           { return time.Unix(0, d.nanos.Load()) }
