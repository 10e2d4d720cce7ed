package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// Group joins the releases of several services. Its members name it in their Settings.
type Group struct {
	ctx     *pulumi.Context
	name    string
	release release.Group
	// components are complete once declared is closed. They are in the order of their releases.
	components []*component
	declared   chan struct{}
	proof      proof
	// hears is an option for the members' children. It is nil without a rollback.
	hears pulumi.ResourceOption
}

// NewGroup returns a group that has no member yet. With rollback it is all or nothing.
func NewGroup(ctx *pulumi.Context, name string, rollback bool) *Group {
	g := &Group{ctx: ctx, name: name, declared: make(chan struct{})}
	g.release = release.Group{Rollback: rollback, Members: g.releases, Writing: g.writing, Report: g.reportFailure}
	if rollback {
		g.hears = g.onFailedWrite()
	}
	return g
}

// Close says that no more members will join. Their hooks wait for that.
func (g *Group) Close() { close(g.declared) }

// workloads leaves out the members of a monopod, for which their host stands.
func (g *Group) workloads() []*component {
	<-g.declared
	return slices.DeleteFunc(slices.Clone(g.components), func(c *component) bool { return c.releaser == nil })
}

func (g *Group) releases() (stages [][]release.Member) {
	for _, c := range g.workloads() {
		for len(stages) <= c.stage() {
			stages = append(stages, nil)
		}
		stages[c.stage()] = append(stages[c.stage()], c.releaser)
	}
	return stages
}

// stage is the length of the longest chain of members that a member comes after.
func (s Settings) stage() (stage int) {
	for _, earlier := range s.After {
		stage = max(stage, earlier.stage+1)
	}
	return stage
}

func (g *Group) writing() bool {
	<-g.declared
	return slices.ContainsFunc(g.components, func(c *component) bool {
		return slices.ContainsFunc(c.writes, func(w *write) bool { return w.cleared.Load() && !w.done.Load() })
	})
}

func (g *Group) report() report.Report {
	var rows []*row
	for _, c := range g.workloads() {
		rows = append(rows, c.row)
	}
	return reportOf(g.ctx, rows)
}

// reportFailure prints beside the stack, which Pulumi shows after the errors of the members.
func (g *Group) reportFailure(err error) {
	for _, c := range g.workloads() {
		c.row.follow()
	}
	rows := g.report()
	text := fmt.Sprintf("The release of group %q has failed.\n%s%s", g.name, rows.Text(), rows.Summary())
	if err != nil {
		text += fmt.Sprintf("\nNot every member could go back: %v", err)
	}
	_ = g.ctx.Log.Warn(text, nil) // The update has failed already.
}

// Marker registers a marker that is done when those of members are. It is their sibling, so that their URNs do not
// depend on the group.
func (g *Group) Marker(members []Marker, opts []pulumi.ResourceOption) (Marker, error) {
	options, err := pulumi.NewResourceOptions(opts...)
	if err != nil {
		return Marker{}, err
	}
	var written []pulumi.Resource
	for _, member := range members {
		written = append(written, member.written)
	}
	routed := func() time.Time {
		last := slices.MaxFunc(members, func(a, b Marker) int { return a.Stash.routed().Compare(b.Stash.routed()) })
		return last.Stash.routed()
	}
	return (&guard{ctx: g.ctx, name: g.name, routed: routed}).mark(mark{
		identity: pulumi.String(g.name).ToStringOutput(), finish: g.finish,
	}, pulumi.Parent(options.Parent), pulumi.Providers(options.Providers...), pulumi.DependsOn(written))
}

// finish reports a release in which no member has failed.
func (g *Group) finish(bool) error {
	for _, c := range g.components {
		<-c.concluded
	}
	rows := g.report()
	if !rows.Changed() || rows.Failed() {
		return nil
	}
	if !slices.ContainsFunc(rows, func(row report.Row) bool { return row.Verdict == report.NotStarted }) {
		return g.ctx.Log.Info(fmt.Sprintf("Group %q is released.\n%s", g.name, rows.Text()), nil)
	}
	for _, c := range g.workloads() {
		if c.Marker.written.heldUp(g.ctx.Context()) {
			skipped := fmt.Errorf("member %q was skipped, because a resource that it needs has failed", c.plan.Name)
			return c.asMember(func(context.Context, session.Session) error { return skipped })
		}
	}
	return g.ctx.Log.Warn(fmt.Sprintf("Group %q is released only in part, so versions may be mixed.\n%s", g.name, rows.Text()), nil)
}
