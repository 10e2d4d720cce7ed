package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// This file has what follows when the provider fails to write an object whose before-hook has passed.

// withErrorHooks are the versions of Pulumi that tell a program of a provider's failure.
const withErrorHooks = ">=3.219.0"

// onError returns the option that calls run when the provider fails, if this Pulumi can.
func onError(ctx *pulumi.Context, name string, run func(*pulumi.ErrorHookArgs) error) pulumi.ResourceOption {
	if ctx.RunningWithMocks() || ctx.RequirePulumiVersion(withErrorHooks) != nil {
		return pulumi.Composite()
	}
	// The SDK registers it in the background, and reports a failure with the resources that use it.
	hook, _ := ctx.RegisterErrorHook(outputs.HookName(ctx, name), func(args *pulumi.ErrorHookArgs) (retry bool, _ error) {
		if ctx.DryRun() {
			return false, nil
		}
		return false, run(args)
	})
	return pulumi.ResourceHooks(&pulumi.ResourceHookBinding{OnError: []*pulumi.ErrorHook{hook}})
}

// onFailedWrite is the option for the children of all members. Where a delete fails and no program runs, Pulumi shows
// the hook's name in place of the cause.
func (g *Group) onFailedWrite() pulumi.ResourceOption {
	name := "take back group " + g.name + " (to see why a destroy has failed, pass --run-program)"
	return onError(g.ctx, name, func(args *pulumi.ErrorHookArgs) error {
		interrupted := func(text string) bool { return strings.Contains(text, "Resource operation was cancelled") }
		if args.FailedOperation == "delete" || slices.ContainsFunc(args.Errors, interrupted) {
			return nil
		}
		<-g.declared
		for _, c := range g.components {
			if i := slices.IndexFunc(c.writes, func(w *write) bool { return w.urn.Load() == args.URN }); i >= 0 {
				c.writes[i].cleared.Store(false) // The rollback need not wait for it.
			} else if strings.TrimPrefix(args.Name, stored.VersionOwnerPrefix) != c.plan.LogicalName+stored.InlineSuffix {
				continue
			}
			cause := c.row.noteFailedWrite(string(args.Type[strings.LastIndex(string(args.Type), ":")+1:]))
			// Pulumi prints the provider's own error only if the hook returns none.
			_ = c.asMember(func(context.Context, session.Session) error { return cause })
		}
		return nil
	})
}

// noteFailedWrite returns the error for the report. The provider's own text stays out, since it can quote a secret.
func (r *row) noteFailedWrite(kind string) error {
	cause := "the write of its " + kind + " failed"
	if release := r.release.Load(); release != nil {
		release.Blame(cause)
	}
	err := fmt.Errorf("%s; Pulumi's output has the cause", cause)
	r.fail(err, cause)
	return err
}

// abandonUnlessWritten undoes what a release did for a write that the provider then refuses. It needs no error hook, but has
// only the few seconds until Pulumi ends the program.
func (g *guard) abandonUnlessWritten(r *releaser, written *write, own *row, kind string) {
	if g.ctx.DryRun() || g.ctx.RunningWithMocks() {
		return
	}
	_, resolve, _ := g.ctx.NewOutput() // The program waits for it.
	go func() {
		defer resolve(nil)
		_ = outputs.Await(g.ctx.Context(), r.resource.URN(), new(string)) // The update has that error already.
		if !written.isPlanned() || written.done.Load() {
			return
		} else if written.cleared.Load() {
			_ = own.noteFailedWrite(kind)
		}
		_ = g.onCluster(func(ctx context.Context, s session.Session) error {
			if err := r.Abandon(ctx, s); err != nil {
				s.Warn(err.Error())
			}
			return nil
		})
	}()
}
