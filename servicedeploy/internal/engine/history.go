package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// This file tells the history where a release comes from, and has Pulumi respect a rollback that it did not make.

// update is what the releases of one program have in common.
type update struct {
	once   sync.Once
	began  time.Time
	commit string
	// recalled has, for each namespace of a cluster, a function that lists the histories with a recall once.
	recalled sync.Map
	// failed says that a hook has.
	failed atomic.Bool
}

// originOf lacks what only a component knows.
func originOf(ctx *pulumi.Context) release.Origin {
	u := outputs.PerRun[update](ctx)
	u.once.Do(func() {
		// Outside a repository there is no commit to name.
		commit, _ := exec.CommandContext(ctx.Context(), "git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*").Output()
		u.began, u.commit = time.Now().UTC(), strings.TrimSpace(string(commit))
	})
	return release.Origin{Update: u.began, Commit: u.commit, Stack: ctx.Project() + "/" + ctx.Stack()}
}

// origin returns what tells the history of the draft's releases.
func (c *component) origin(w *draft) func(context.Context) (release.Origin, error) {
	table, owner, group := maps.Clone(c.table), c.owner(), ""
	if c.Group != nil {
		group = c.Group.name
	}
	return func(ctx context.Context) (release.Origin, error) {
		origin := originOf(c.ctx)
		origin.Owner, origin.Group, origin.Stage = owner, group, c.stage()
		err := outputs.Await(ctx, table.PublicDigest(templateOf(w.Value)), &origin.Definition)
		// The digest leaves out secret values. Their Secret has a new name whenever one changes.
		if sent, _ := c.conceal(); sent.secret != nil && err == nil {
			var name string
			err = outputs.Await(ctx, sent.secret.Name.ToStringOutput(), &name)
			origin.Definition += " " + name
		}
		return origin, err
	}
}

func refusesRepeats(ctx *pulumi.Context) (bool, error) {
	text, _ := ctx.GetConfig(stored.RefuseRepeatsSetting)
	refuses, err := strconv.ParseBool(cmp.Or(text, "false"))
	if err != nil {
		return false, fmt.Errorf("the setting %s is neither true nor false; correct it with `pulumi config set`", stored.RefuseRepeatsSetting)
	}
	return refuses, nil
}

// recall is what a person or a group has done to a workload since Pulumi wrote it.
type recall struct {
	count  int
	pinned bool
}

// readRecall returns a function that blocks. All services of a namespace share one request.
func (c *component) readRecall(w *draft, origin func(context.Context) (release.Origin, error)) func() (recall, error) {
	namespace, owner, kind := c.table.Input(w.metadata.Namespace).ToStringOutput(), c.owner(), c.plan.Workload.Kind
	return sync.OnceValues(func() (found recall, err error) {
		if kind == plan.Job {
			return found, nil
		}
		err = c.onCluster(func(ctx context.Context, s session.Session) error {
			var in string
			if outputs.Await(ctx, namespace, &in) != nil {
				return nil // The namespace is yet to be made.
			}
			histories, err := recalledIn(c.ctx, s, cmp.Or(in, s.Namespace))
			i := slices.IndexFunc(histories, func(h *stored.History) bool { return h.Owner == owner && h.Kind == string(kind) })
			if i < 0 {
				return err
			}
			h := histories[i]
			if found.count = h.Recalls; len(h.Pinned) == 0 {
				return nil
			}
			now, err := origin(ctx)
			if found.pinned = err == nil && slices.Contains(h.Pinned, now.Definition); found.pinned {
				s.Warn(fmt.Sprintf("The %s %s was rolled back by hand, so this update leaves it alone. Change its release, or run "+
					"`servicedeploy unpin %s/%[2]s -n %[4]s` to have the program applied again.", h.Kind, h.Name, strings.ToLower(h.Kind),
					cmp.Or(in, s.Namespace)))
			}
			if errors.Is(err, outputs.ErrUnknown) {
				return nil // A preview cannot know the pod, so that is about to change.
			}
			return err
		})
		return found, err
	})
}

func recalledIn(ctx *pulumi.Context, s session.Session, namespace string) ([]*stored.History, error) {
	type place struct {
		*cluster.Cluster
		namespace string
	}
	type listed struct {
		once      sync.Once
		histories []*stored.History
		err       error
	}
	shared, _ := outputs.PerRun[update](ctx).recalled.LoadOrStore(place{s.Cluster, namespace}, &listed{})
	l := shared.(*listed)
	l.once.Do(func() {
		l.err = s.Precaution(ctx.Context(), "look for rollbacks", func() (err error) {
			if l.histories, err = record.Histories(ctx.Context(), s, namespace, labels.Set{stored.RecalledLabel: "true"}); cluster.Denied(err) {
				return nil // These credentials keep no history either.
			}
			return err
		})
	})
	return l.histories, l.err
}

// Pinned blocks. The marker reports an error.
func (r *releaser) Pinned() bool {
	if r.recall == nil {
		return false
	}
	found, _ := r.recall()
	return found.pinned
}

// pinnedFields are for Pulumi to ignore in a workload and its Services, so that it leaves them as they are. It blocks.
func (c *component) pinnedFields() []string {
	if c.plan.Workload.Lifecycle == plan.KeepsRunning && c.releaser.Pinned() {
		return []string{"spec", "metadata.labels", "metadata.annotations"}
	}
	return nil
}

// afterRecalls makes a marker stale once for each recall, and once more when a pin ends. The next release then waits its turn.
func (c *component) afterRecalls(identity pulumi.StringOutput) pulumi.StringOutput {
	return pulumi.Sprintf("%s%s", identity, outputs.Later(func() (any, error) {
		switch found, err := c.releaser.recall(); {
		case found.pinned:
			return " pinned", err
		case found.count > 0:
			return fmt.Sprint(" recall ", found.count), err
		default:
			return "", err
		}
	}))
}
