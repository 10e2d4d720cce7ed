package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/provider"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// unreachable says that the gate cannot take the place of the provider's wait.
func (g *guard) unreachable() pulumi.BoolOutput {
	return g.connection.ApplyT(func(located any) bool {
		found, _ := located.(*provider.Connection)
		return found != nil && found.Unreachable != nil
	}).(pulumi.BoolOutput)
}

// noProviderWait has the annotations that turn the provider's wait off. Without skipAwait, a refresh
// would store a failed container's output unencrypted.
var noProviderWait = map[string]string{stored.WaitFor: stored.WaitForExistence, stored.SkipAwait: "true"}

// unlessUnreachable is an annotation's value. The provider reads an empty one as not set.
func (g *guard) unlessUnreachable(value string) pulumi.StringOutput {
	return g.unreachable().ApplyT(func(unreachable bool) string {
		if unreachable {
			return ""
		}
		return value
	}).(pulumi.StringOutput)
}

// onCluster runs work, unless there is no cluster. It blocks until the provider is configured.
func (g *guard) onCluster(work func(context.Context, session.Session) error) error {
	found, err := provider.Await(g.ctx.Context(), g.connection)
	if errors.Is(err, outputs.ErrUnknown) {
		return nil
	} else if found == nil {
		return err
	}
	s := session.Session{
		Cluster: found.Cluster, Waiter: (*rollout.Waiter)(found.Cluster), Unreachable: found.Unreachable, Namespace: found.Namespace,
	}
	show := func(log func(string, *pulumi.LogArgs) error, ephemeral bool) func(string) {
		return func(line string) { _ = log(line, &pulumi.LogArgs{Resource: g.status, Ephemeral: ephemeral}) } // Display only.
	}
	s.Progress, s.Info, s.Warn = show(g.ctx.Log.Info, true), show(g.ctx.Log.Info, false), show(g.ctx.Log.Warn, false)
	return work(g.ctx.Context(), s)
}

// sweepVersions has the workload's old Secrets and ConfigMaps kept or pruned, once its release is over.
func (g *guard) sweepVersions(resource pulumi.CustomResource, marker Marker) {
	if marker.Stash != nil {
		configref.SweepAfter(g.ctx, marker.written, g.connection, outputOf(resource, "Metadata"), func() (bool, error) {
			return g.markerDue.Load() || slices.ContainsFunc(g.writes, (*write).isPlanned), nil
		})
	}
}
