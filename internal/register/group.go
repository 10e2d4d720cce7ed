package register

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/gate"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/waitdefaults"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// All registers a marker that is done when all of members are. It is their sibling, so that their
// URNs do not depend on the group.
func All(ctx *pulumi.Context, name string, members []pulumi.Resource, opts []pulumi.ResourceOption) (gate.Marker, error) {
	options, err := pulumi.NewResourceOptions(opts...)
	if err != nil {
		return gate.Marker{}, err
	}
	return gate.NewGuard(ctx, name).Mark(gate.Mark{Identity: pulumi.String(name)},
		pulumi.Parent(options.Parent), pulumi.Providers(options.Providers...), pulumi.DependsOn(members))
}

// Monopod registers the members of a monopod and the Deployment that holds them. A member's
// component, claims and Service have the URNs that they have outside a monopod.
func Monopod(ctx *pulumi.Context, monopod service.Monopod, settings []Settings, opts []pulumi.ResourceOption) ([]*Result, error) {
	var members []*component
	var needed []pulumi.Resource
	for i, plan := range monopod.Members {
		member := newComponent(ctx, plan, settings[i], opts)
		member.addPrerequisites()
		member.addNetwork()
		if member.err != nil {
			return nil, member.err
		}
		members = append(members, member)
		// Its Service too: members may need each other's to become ready.
		needed = append(needed, member.children...)
	}
	sameNamespace(monopod)
	host := newComponent(ctx, monopod.Host, hostSettings(settings), opts)
	host.addWorkload(needed)
	if host.err != nil {
		return nil, host.err
	}
	results := make([]*Result, len(members))
	for i, member := range members {
		member.Deployment, member.namespace = host.Deployment, host.namespace
		member.children = append(member.children, host.Marker.Stash)
		member.mark(gate.Mark{Identity: host.Marker.Input.ApplyT(func(identity any) string { return fmt.Sprint(identity) }).(pulumi.StringOutput)})
		if member.err != nil {
			return nil, member.err
		}
		results[i] = &member.Result
	}
	return results, nil
}

// sameNamespace makes the monopod's namespace fail if its members' turn out to differ.
func sameNamespace(monopod service.Monopod) {
	host := monopod.Host
	var namespaces pulumi.StringArray
	agreed := true
	for _, member := range monopod.Members {
		namespaces = append(namespaces, member.Outputs.Input(member.Address.Namespace))
		agreed = agreed && member.Address.Namespace == host.Deployment.Namespace
	}
	if agreed {
		return
	}
	host.Deployment.Namespace = host.Outputs.Add(namespaces.ToStringArrayOutput().ApplyT(func(values []string) (string, error) {
		if i := slices.IndexFunc(values, func(value string) bool { return value != values[0] }); i >= 0 {
			return "", fmt.Errorf("%s: members %q and %q are in the namespaces %q and %q; pass both the same one with InNamespace",
				host.Subject, monopod.Members[0].Name, monopod.Members[i].Name, values[0], values[i])
		}
		return values[0], nil
	}).(pulumi.StringOutput))
}

// hostSettings waits as leniently as the most lenient member, and by the gate unless all opt out.
func hostSettings(members []Settings) Settings {
	host := Settings{Wait: members[0].Wait}
	var options []rollout.Options
	for _, member := range members {
		host.DependsOn = append(host.DependsOn, member.DependsOn...)
		host.StreamLogs = host.StreamLogs || member.StreamLogs
		host.Wait = min(host.Wait, member.Wait)
		options = append(options, member.Rollout)
	}
	host.Rollout = mostLenient(options)
	return host
}

// mostLenient merges the options of a monopod's members.
func mostLenient(all []rollout.Options) rollout.Options {
	const forever = time.Duration(math.MaxInt64)
	merged := rollout.Options{
		Timeout:            largest(all, func(o rollout.Options) time.Duration { return o.Timeout }, waitdefaults.Timeout, forever),
		Grace:              largest(all, func(o rollout.Options) time.Duration { return o.Grace }, waitdefaults.Grace, 0),
		UnschedulableGrace: largest(all, func(o rollout.Options) time.Duration { return o.UnschedulableGrace }, forever, 0),
		ProbeGrace:         largest(all, func(o rollout.Options) time.Duration { return o.ProbeGrace }, forever, 0),
		// The longest is the safest here: no member's crash may pass.
		Settle:            largest(all, func(o rollout.Options) time.Duration { return o.Settle }, waitdefaults.Settle, 0),
		ToleratedRestarts: largest(all, func(o rollout.Options) int { return o.ToleratedRestarts }, waitdefaults.ToleratedRestarts, 0),
		KnownSecrets:      map[string][]string{},
	}
	for _, options := range all {
		merged.Mask = append(merged.Mask, options.Mask...)
		for name, values := range options.KnownSecrets {
			merged.KnownSecrets[name] = append(merged.KnownSecrets[name], values...)
		}
		if merged.OnProgress == nil {
			merged.OnProgress = options.OnProgress
		}
		if merged.OnLog == nil {
			merged.OnLog = options.OnLog
		}
	}
	return merged
}

// largest returns the largest value of a field, as it was given. Zero counts as byDefault, and
// rollout.None as whenOff.
func largest[T int | time.Duration](all []rollout.Options, field func(rollout.Options) T, byDefault, whenOff T) T {
	meaning := func(options rollout.Options) T {
		if field(options) == rollout.None {
			return whenOff
		}
		return cmp.Or(field(options), byDefault)
	}
	return field(slices.MaxFunc(all, func(a, b rollout.Options) int { return cmp.Compare(meaning(a), meaning(b)) }))
}
