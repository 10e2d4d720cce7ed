package outputs

import (
	"fmt"
	"iter"
	"reflect"
	"runtime"
	"sync"
	"weak"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type runKey struct {
	program weak.Pointer[pulumi.Context]
	of      reflect.Type
}

// runs has weak keys, because one process may run programs for ever.
var runs sync.Map

// PerRun returns the one T of a running program. T must not refer to ctx, to a resource or to one
// of their outputs, or it is never freed.
func PerRun[T any](ctx *pulumi.Context) *T {
	key := runKey{weak.Make(ctx), reflect.TypeFor[T]()}
	value, seen := runs.LoadOrStore(key, new(T))
	if !seen {
		runtime.AddCleanup(ctx, func(key runKey) { runs.Delete(key) }, key)
	}
	return value.(*T)
}

type hookNames struct{ taken sync.Map }

// HookName returns name, with a number added if a hook has it already. The SDK would drop the resources that use a duplicate.
func HookName(ctx *pulumi.Context, name string) string {
	names, unique := PerRun[hookNames](ctx), name
	for n := 2; ; n++ {
		if _, taken := names.taken.LoadOrStore(unique, true); !taken {
			return unique
		}
		unique = fmt.Sprintf("%s #%d", name, n)
	}
}

// Hook registers run under name, which the engine shows with its error.
func Hook(ctx *pulumi.Context, name string, inPreviews bool, run pulumi.ResourceHookFunction) ([]*pulumi.ResourceHook, error) {
	hook, err := ctx.RegisterResourceHook(HookName(ctx, name), run, &pulumi.ResourceHookOptions{OnDryRun: inPreviews})
	return []*pulumi.ResourceHook{hook}, err
}

// FailProgram ends the program with err once everything else is done. The engine then deletes nothing.
// resource is registered already.
func FailProgram(ctx *pulumi.Context, resource pulumi.Resource, err error) error {
	// The SDK ignores the error of an ApplyT, but not that of an input. This input never reaches the engine.
	failing := resource.URN().ApplyT(func(pulumi.URN) (bool, error) { return false, err })
	return ctx.RegisterResourceOutputs(resource, pulumi.Map{"ready": failing})
}

// Shallow calls register with an empty call stack, and passes a panic on. Pulumi stores the call stack of each resource's
// registration, and the library's own calls would be a quarter of the state, which it writes again at every step.
func Shallow[R any](register func() (R, error)) (R, error) {
	next, stop := iter.Pull2(func(yield func(R, error) bool) { yield(register()) })
	defer stop()
	resource, err, _ := next()
	return resource, err
}
