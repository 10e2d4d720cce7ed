package outputs

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// ErrUnknown is the error for an output that resolves without a value.
var ErrUnknown = errors.New("a value that the gate needs is unknown, because a resource was skipped; run a full update")

// Await blocks until output resolves, and fills into from it: a k8s.io/api struct, or a plain value.
// Call it from a hook or an ApplyT, never from the program's own goroutine.
func Await(ctx context.Context, output pulumi.Output, into any) error {
	result, err := internals.UnsafeAwaitOutput(ctx, output)
	if err != nil {
		return err
	}
	if !result.Known {
		return ErrUnknown
	}
	return Decode(result.Value, into)
}

// Unknown is a string that a preview cannot know.
func Unknown() pulumi.StringOutput { return Later(func() (any, error) { return nil, ErrUnknown }) }

// Later returns the string that compute gives, which may block. It depends on no resource, unless that is an
// output which does. Nil leaves the field or map entry out, and ErrUnknown makes it unknown.
func Later(compute func() (any, error)) pulumi.StringOutput {
	return pulumi.StringOutput{OutputState: pulumi.String("").ToStringOutput().ApplyT(func(string) (any, error) {
		value, err := compute()
		if errors.Is(err, ErrUnknown) {
			return pulumi.UnsafeUnknownOutput(nil), nil
		}
		return value, err
	}).(pulumi.AnyOutput).OutputState}
}
