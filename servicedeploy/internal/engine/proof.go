package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// proof pulls the new images of a group's members side by side, before any member is changed. A chain then waits for one
// pull and not for each in turn, and a mistyped tag in the last member stops the first.
type proof struct {
	mutex sync.Mutex
	// waiting has the members whose images are still to be pulled.
	waiting []*puller
	pulls   workload.Pulls
	failed  bool
}

// puller knows what one member would pull.
type puller struct {
	*component
	// outline is the workload with only the fields that a pull needs. The rest may depend on earlier members.
	outline pulumi.Output
	// known is closed once next is set. That stays nil if the member will start no pod.
	ask   sync.Once
	known chan struct{}
	next  *workload.Workload
	// origin is set only if the member refuses a release that has failed before.
	origin release.Origin
}

func (p *proof) add(c *component, w *draft) {
	if c.Waiter == stored.ByNobody || c.plan.Workload.Suspended || c.ctx.DryRun() || c.ctx.RunningWithMocks() {
		return
	}
	outline := corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.metadata.Namespace, Labels: w.metadata.Labels},
		Template:   workload.ForPulling(templateOf(w.Value)),
	}
	member := &puller{component: c, outline: c.table.Resolve(outline), known: make(chan struct{})}
	p.waiting = append(p.waiting, member)
	// Not later, when the hooks that wait for it may be holding all of the engine's workers.
	go member.resolve()
}

// resolve blocks until the outline is known, and until what the member needs outside its group is done, such as an image's build.
func (p *puller) resolve() {
	defer close(p.known)
	var outline corev1.PodTemplate
	err := outputs.Await(p.ctx.Context(), p.outline, &outline)
	if err == nil && len(p.DependsOn)+len(p.options.DependsOnInputs) > 0 {
		// Only the SDK knows the children of a component, and it waits for them before an invoke.
		after := []pulumi.InvokeOption{pulumi.DependsOn(p.DependsOn)}
		for _, inputs := range p.options.DependsOnInputs {
			after = append(after, pulumi.DependsOnInputs(inputs))
		}
		_, err = storedOutputs(p.ctx, p.state, after...)
	}
	if err == nil && p.releaser.RefusesRepeats() {
		p.origin, err = p.releaser.Origin(p.ctx.Context())
	}
	if err != nil || p.releaser.Pinned() || p.job != nil && !p.job.willRun() {
		return // The member's own registration has that error too.
	}
	p.next = &workload.Workload{Object: session.Object{ObjectMeta: outline.ObjectMeta}}
	p.next.Kind, p.next.Spec.Template = string(p.plan.Workload.Kind), outline.Template
	p.next.Spec.Selector.MatchLabels = p.plan.Workload.Selector
}

// proveImages is a step before each write of a member. An image that is not known soon, perhaps because an earlier member
// makes it, is left to a later write.
func (g *Group) proveImages(ctx context.Context, s session.Session, w steps.Write) error {
	if w.Preview || len(g.workloads()) < 2 || s.Unreachable != nil {
		return nil
	}
	p := &g.proof
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.failed {
		return release.ErrFailed
	}
	errs, late := make([]error, len(p.waiting)), make([]*puller, len(p.waiting))
	var pulling sync.WaitGroup
	for i, member := range p.waiting {
		pulling.Go(func() {
			if !member.isKnownSoon() {
				late[i] = member
			} else if member.next != nil {
				errs[i] = member.prove(ctx, s, &p.pulls)
			}
		})
	}
	pulling.Wait()
	err := errors.Join(errs...)
	p.waiting, p.failed = slices.DeleteFunc(late, func(member *puller) bool { return member == nil }), err != nil
	if err != nil {
		return ofOthers{err}
	}
	return nil
}

// provingFirst is for the wait of a member's marker. After a rollback that changes the workload with no write of Pulumi's.
func (g *Group) provingFirst(wait func(context.Context, session.Session) error) func(context.Context, session.Session) error {
	return func(ctx context.Context, s session.Session) error {
		if err := g.proveImages(ctx, s, steps.Write{}); err != nil {
			return err
		}
		return wait(ctx, s)
	}
}

// ofOthers is an error that the rows of the members have already, whichever member's hook returns it.
type ofOthers struct{ error }

func (o ofOthers) Unwrap() error { return o.error }

func (p *puller) prove(ctx context.Context, s session.Session, pulls *workload.Pulls) error {
	p.next.Namespace = cmp.Or(p.next.Namespace, s.Namespace)
	live, err := workload.FindByLabel(ctx, s, p.next)
	if !pulumi.IsSecret(p.outline) {
		p.row.edit(func(row *report.Row) { row.From, row.To = live.Images(), p.next.Images() })
	}
	if err == nil && live != nil && p.origin.Definition != "" {
		// Now, or the members before it would be released and taken back each time.
		var history *stored.History
		if history, err = (record.Store{Session: s}).History(ctx, live); err == nil {
			err = release.RefuseRepeat(history, p.origin.Definition)
		}
	}
	if err == nil {
		err = pulls.Ahead(ctx, s, live, p.next, p.Rollout)
	} else {
		err = s.Precaution(ctx, "look for the new images of "+p.plan.Name, func() error { return err })
	}
	if err != nil {
		p.row.fail(err, string(workload.ReasonOf(err)))
		return fmt.Errorf("member %q: %w", p.plan.Name, err)
	}
	return nil
}

// isKnownSoon waits only the first time.
func (p *puller) isKnownSoon() bool {
	p.ask.Do(func() {
		select {
		case <-p.known:
		case <-time.After(lateDeclarations):
		}
	})
	select {
	case <-p.known:
		return true
	default:
		return false
	}
}

// willRun is false for a Job that has run with this definition, whose image may since have gone from the registry. It blocks.
func (j *jobRun) willRun() bool {
	last, changed, _ := j.compare() // Its registration reports the error.
	return changed || last.Definition == "" && (last.Attempt > 0 || j.predatesMemory() && !j.plan.Adopt)
}
