package engine

import (
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/monopod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// Monopod registers the members of a monopod and the Deployment that holds them. A member's
// component, claims and Service have the URNs that they have outside a monopod.
func Monopod(ctx *pulumi.Context, plans monopod.Plan, settings []Settings, opts []pulumi.ResourceOption) ([]*Result, error) {
	var members []*component
	shared := settings[0].newRow(ctx, plans.Host)
	for i := range settings {
		settings[i].row = shared
	}
	for i, p := range plans.Members {
		member := newComponent(ctx, p, settings[i], opts)
		if member.addPrerequisites(); member.err != nil {
			return nil, member.err
		}
		members = append(members, member)
	}
	host := newComponent(ctx, plans.Host, hostSettings(settings), opts)
	for _, object := range plans.Host.Objects {
		if object.Key == plan.RecordKey {
			host.add(object, steps.Steps{})
		}
	}
	finish := host.addWorkload(members...)
	for _, member := range members {
		if member.addNetwork(host); member.err != nil {
			return nil, member.err
		}
		host.children = append(host.children, member.children...)
	}
	if finish(); host.err != nil {
		return nil, host.err
	}
	var results []*Result
	for _, member := range members {
		member.Resources[plan.WorkloadKey] = host.Resources[plan.WorkloadKey]
		member.children = append(member.children, host.Marker.written)
		member.routed = host.Marker.Stash.routed
		member.addMarker(func() mark {
			identity := host.Marker.written.Input.ApplyT(func(identity any) string { return fmt.Sprint(identity) })
			return mark{identity: identity.(pulumi.StringOutput)}
		})
		if member.err != nil {
			return nil, member.err
		}
		member.Marker.stage = host.stage()
		results = append(results, &member.Result)
	}
	return results, nil
}

// hostSettings waits as leniently as the most lenient member, and by the gate unless all opt out.
func hostSettings(members []Settings) Settings {
	host := members[0]
	host.DependsOn, host.After = slices.Clip(host.DependsOn), slices.Clip(host.After)
	for _, member := range members[1:] {
		host.DependsOn, host.After = append(host.DependsOn, member.DependsOn...), append(host.After, member.After...)
		host.StreamLogs = host.StreamLogs || member.StreamLogs
		host.Always = host.Always || member.Always
		host.Waiter = min(host.Waiter, member.Waiter)
		host.Rollout = waitopts.MostLenient(host.Rollout, member.Rollout)
	}
	return host
}
