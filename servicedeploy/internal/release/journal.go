package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// This file has the actions that write a release into its workload's history.

// Origin is where a release comes from.
type Origin struct {
	// Owner names the stack and the component. Stage is the workload's in its Group, if it has one.
	Owner, Group string
	Stage        int
	// Update is when the update began.
	Update        time.Time
	Stack, Commit string
	// Definition is a digest of the pod as the program gives it. Without one, nobody can go back to the release by hand.
	Definition string
}

// entry is a release's own place in the history.
type entry struct {
	// number is zero if it has none. merged says that it has taken the place of the release that passed before it.
	number       int
	open, merged bool
	// phase is the one that was written last, at the time seen.
	phase Phase
	seen  time.Time
	// listened is when it last looked for an abort there.
	listened time.Time
}

// remember runs work on the history. Only a rollback cannot do without that.
func (a *actor) remember(ctx context.Context, work func() error) error {
	if !a.next.KeepsRunning() || a.subject().UID == "" && a.store.Owner == nil {
		return nil // Nothing could own a history.
	} else if !a.Rollback {
		return a.Precaution(ctx, "keep the history of releases", work)
	}
	err := work()
	if err != nil && !session.IsRefusal(err) {
		return fmt.Errorf("the release cannot be recorded: %w", err)
	}
	return err
}

// subject is the workload with its UID, if it has one yet.
func (a *actor) subject() *workload.Workload {
	if a.next.UID == "" && a.live != nil {
		return a.live
	}
	return a.next
}

func (a *actor) edit(ctx context.Context, change func(*stored.History) error) error {
	return a.store.Edit(ctx, a.subject(), change)
}

// editOwn changes the release's own entry.
func (a *actor) editOwn(ctx context.Context, change func(*stored.History, *stored.Release)) error {
	if a.entry.number == 0 {
		return nil
	}
	return a.edit(ctx, func(h *stored.History) error {
		if own := h.Find(a.entry.number); own != nil {
			change(h, own)
		}
		return nil
	})
}

func (a *actor) begin(ctx context.Context, s State) error {
	return a.remember(ctx, func() error {
		origin, err := a.program.Origin(ctx)
		if err != nil {
			return err
		}
		own, number := stored.Release{
			Time: time.Now().UTC(), Update: origin.Update, Stack: origin.Stack, Commit: origin.Commit, Definition: origin.Definition,
			Images: a.images(&a.next.Spec.Template.Spec, nil), Phase: string(Preparing),
		}, 0
		err = a.edit(ctx, func(h *stored.History) (err error) {
			h.Owner, h.Group, h.Stage = origin.Owner, origin.Group, origin.Stage
			if err = a.admit(h, own.Definition, s); err == nil {
				err = a.noteWhatServes(ctx, h, own.Definition)
			}
			if h.Pinned, a.passed = nil, nil; h.LastPassed() != nil {
				a.passed = new(*h.LastPassed())
			}
			number = record.Open(h, own)
			return err
		})
		if err == nil {
			a.entry = entry{number: number, open: true, phase: Preparing, seen: own.Time, listened: own.Time}
		}
		return err
	})
}

// admit refuses a release that the history speaks against.
func (a *actor) admit(h *stored.History, definition string, s State) error {
	if slices.Contains(h.Pinned, definition) {
		return session.Refusef("someone has just rolled the %s back from this release; run `pulumi up` again, which leaves it alone", a.next)
	} else if a.RefusesRepeats && s.guarded() && s.replaces() {
		return RefuseRepeat(h, definition)
	}
	return nil
}

// RefuseRepeat returns an error if the latest release had that definition, and has failed by its own fault.
func RefuseRepeat(h *stored.History, definition string) error {
	if last := h.Latest(); last != nil && last.Blamed && last.Definition == definition && definition != "" {
		return session.Refusef("this release of the %s %s has failed before (%s), and %s is set; change it, or run `servicedeploy unpin %s/%s`",
			h.Kind, h.Name, last.Cause, stored.RefuseRepeatsSetting, strings.ToLower(h.Kind), h.Name)
	}
	return nil
}

// noteWhatServes completes the history with what is there to go back to.
func (a *actor) noteWhatServes(ctx context.Context, h *stored.History, definition string) error {
	if a.live == nil {
		// The history of an earlier workload of this name can outlive that for a moment.
		h.Releases = slices.DeleteFunc(h.Releases, func(r stored.Release) bool { return r.Result == stored.Passed })
		return nil
	}
	if len(h.Releases) == 0 {
		public := slices.Concat(a.write.PublicBefore, workload.Literals(&a.next.Spec.Template.Spec))
		found, values, err := a.store.Find(ctx, a.live, a.program.PassedBefore(ctx, a.Session, a.store.Owner, a.live), public)
		if found == nil || err != nil {
			return err
		}
		if a.hidesImages() {
			found.Images = hidden(found.Images)
		}
		if !a.Rollback && (found.Concealed || a.hasSecrets() || definition == "") {
			found.Template, found.Concealed = nil, false
		} else if found.Concealed {
			if err := a.store.Conceal(ctx, a.live, values); err != nil {
				return err
			}
		}
		h.Releases = []stored.Release{*found}
	}
	return notePorts(ctx, a.Session, h, a.live)
}

// notePorts keeps the ports of the Services with the release that they are for.
func notePorts(ctx context.Context, s session.Session, h *stored.History, live *workload.Workload) (err error) {
	if last := record.Running(h, live); last != nil {
		if last.Ports, err = portsOf(s, live).Current(ctx); cluster.Denied(err) {
			return nil // A rollback then leaves them as they are.
		}
	}
	return err
}

// hasSecrets reports whether a Pulumi secret stands in the workload's own spec.
func (a *actor) hasSecrets() bool {
	if a.write.Sent != nil {
		return a.write.SpecHasSecrets
	}
	return a.program.HasSecrets()
}

func (a *actor) hidesImages() bool {
	return a.hasSecrets() && slices.ContainsFunc(workload.Containers(&a.next.Spec.Template.Spec), func(c corev1.Container) bool {
		return !slices.Contains(a.write.Public, c.Image)
	})
}

func (a *actor) images(spec *corev1.PodSpec, pods []corev1.Pod) []stored.Image {
	if a.hidesImages() {
		return hidden(record.ImagesOf(spec, pods))
	}
	return record.ImagesOf(spec, pods)
}

func hidden(images []stored.Image) []stored.Image {
	for i := range images {
		images[i].Image = "[secret]"
	}
	return images
}

// record does not count a release as passed if no pod has run it, or if it stops at a partition.
func (a *actor) record(ctx context.Context) error {
	return a.remember(ctx, func() (err error) {
		pods := a.passing
		if len(a.Calls()) == 0 && a.WaitedBy != stored.ByNobody && !a.next.Asleep() && a.entry.number != 0 {
			pods, _ = a.next.NewPods(ctx, a.Session) // Without them it is unchecked.
		}
		result, number, concealed := stored.Passed, a.entry.number, a.passed != nil && a.passed.Concealed
		if len(pods) == 0 || a.next.Partition() > 0 {
			result, concealed = stored.Unchecked, false
		}
		err = a.editOwn(ctx, func(h *stored.History, own *stored.Release) {
			record.End(own, result, "")
			if own.Images = a.images(&a.next.Spec.Template.Spec, pods); a.Rollback || own.Definition != "" && !a.hasSecrets() {
				own.Template, own.Settings = a.next.PodTree(), a.next.Settings()
			}
			number = record.Merge(h, own.Number)
			record.Trim(h)
		})
		if err != nil {
			return err
		}
		// The group may still go back to the release that reads that Secret.
		if a.entry = (entry{number: number, merged: number != a.entry.number}); concealed && !a.Recallable {
			return a.store.Unconceal(ctx, a.subject())
		}
		return nil
	})
}

// end writes how a release that did not pass has ended.
func (a *actor) end(ctx context.Context, s State) error {
	if !a.entry.open && !a.wentBack {
		return nil
	}
	result, cause := stored.Failed, a.cause(s)
	cutShort := errors.Is(a.failure, ErrStopped) || errors.Is(a.failure, context.Canceled) || cluster.IsInfrastructure(a.failure)
	if a.wentBack {
		result = stored.RolledBack
	} else if cutShort || s.Recalled {
		result = stored.Interrupted
	}
	a.entry.open = false
	return a.Precaution(ctx, "note the end of the release in its history", func() error {
		return a.editOwn(ctx, func(h *stored.History, own *stored.Release) {
			if a.entry.merged && a.passed != nil {
				*own = *a.passed
				return
			}
			record.End(own, result, cause)
			own.Blamed, own.Template, own.Settings = s.Evidence && !s.Recalled, nil, nil
			record.Trim(h)
		})
	})
}

// cause has no text of a container, nor of the cluster, since that could hold a secret.
func (a *actor) cause(s State) string {
	if s.Recalled && a.failure == nil || errors.Is(a.failure, ErrStopped) {
		return *cmp.Or(a.blame.Load(), new("another member failed"))
	} else if failure, ok := errors.AsType[*check.Error](a.failure); ok {
		return "check " + failure.Check + " failed"
	} else if abort, ok := errors.AsType[abortion](a.failure); ok {
		return abort.cause
	} else if errors.Is(a.failure, context.Canceled) {
		return "interrupted while " + string(a.phase)
	} else if cluster.IsInfrastructure(a.failure) {
		return "trouble with the infrastructure"
	} else if report, ok := errors.AsType[*rollout.Error](a.failure); ok && report.Container != "" {
		return fmt.Sprintf("%s in %s", report.Reason, report.Container)
	}
	other := cmp.Or(a.blame.Load(), new("an error while "+string(cmp.Or(a.phase, Preparing))))
	return cmp.Or(string(workload.ReasonOf(a.failure)), *other)
}

// attend keeps the release's entry up to date until stop is called. It writes no phase that is over within a second.
// If every is not zero, it also looks that often for a person's abort, which ends the context that it returns.
func (a *actor) attend(ctx context.Context, phase Phase, every time.Duration) (_ context.Context, stop func()) {
	if !a.entry.open {
		return ctx, func() {}
	}
	work, abort := context.WithCancelCause(ctx)
	ctx, cancel := context.WithCancel(ctx)
	// These are copies, since the action goes on meanwhile.
	store, subject, own := a.store, a.subject(), &a.entry
	var attending sync.WaitGroup
	attending.Go(func() {
		for first := true; first || session.Sleep(ctx, time.Second) == nil; first = false {
			if !first && (own.phase != phase || time.Since(own.seen) >= record.Renewal) {
				own.phase, own.seen = phase, time.Now().UTC()
				_ = store.Edit(ctx, subject, func(h *stored.History) error { // The release matters more than its status.
					if r := h.Find(own.number); r != nil && r.Result == stored.UnderWay {
						r.Phase, r.Seen = string(phase), own.seen
					}
					return nil
				})
			}
			if every == 0 || time.Since(own.listened) < every {
				continue
			}
			h, _ := store.History(ctx, subject) // The next look may work.
			if r := h.Find(own.number); r != nil && r.Aborted {
				abort(errAborted)
			} else if ctx.Err() == nil {
				own.listened = time.Now()
			}
		}
	})
	return work, func() { cancel(); attending.Wait(); abort(nil) }
}
