package releases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/record"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// Client is safe for concurrent use, and needs no closing.
type Client struct{ session session.Session }

// NewClient makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	waiter, err := rollout.NewWaiter(config)
	if err != nil {
		return nil, err
	}
	connected, err := cluster.NewLingering(config)
	silent := func(string) {}
	return &Client{session.Session{Cluster: connected, Waiter: waiter, Progress: silent, Info: silent, Warn: silent}}, err
}

// Workload names a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	Kind      rollout.Kind `json:"kind"`
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
}

// String is the name as kubectl takes it, such as "deployment/api".
func (w Workload) String() string { return strings.ToLower(string(w.Kind)) + "/" + w.Name }

// Result is how a release ended.
type Result string

// The results.
const (
	UnderWay = Result(stored.UnderWay)
	Passed   = Result(stored.Passed)
	// Unchecked is for a release that no pod ran, or that nobody waited for.
	Unchecked = Result(stored.Unchecked)
	Failed    = Result(stored.Failed)
	// RolledBack is for a release that an update took back, because it or another member of its group failed.
	RolledBack = Result(stored.RolledBack)
	// Interrupted has no verdict. A release counts as that 30 seconds after its update was killed.
	Interrupted = Result(stored.Interrupted)
)

// Release is one attempt to change a workload's pods.
type Release struct {
	// Number counts from 1.
	Number int       `json:"release"`
	Time   time.Time `json:"time"`
	Images []Image   `json:"images"`
	Result Result    `json:"result"`
	// Cause says in a few words why it did not pass, and Phase what it is doing while it is under way.
	Cause string `json:"cause,omitempty"`
	Phase string `json:"phase,omitempty"`
	// Restores is the number of the release that a rollback went back to.
	Restores int `json:"restores,omitempty"`
	// Stack is project/stack. Commit is that of the program's git repository, with "-dirty" if it had changes.
	Stack  string `json:"stack,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// Image is that of one container. It has a Digest once a pod has run it, unless its name has one already.
type Image struct {
	Container string `json:"container"`
	Image     string `json:"image"`
	Digest    string `json:"digest,omitempty"`
}

func releaseOf(r *stored.Release) Release {
	result := Release{
		Number: r.Number, Time: r.Time, Result: Result(record.ResultOf(r, time.Now())), Cause: r.Cause, Phase: r.Phase,
		Restores: r.Restores, Stack: r.Stack, Commit: r.Commit,
	}
	if result.Result == UnderWay && r.Awaits > 0 && r.Phase != string(release.Reverting) {
		result.Phase = fmt.Sprint("waiting for approval of step ", r.Awaits)
	}
	if result.Result == Interrupted && r.Phase != "" {
		result.Cause, result.Phase = "its update ended while it was "+r.Phase, ""
	}
	for _, image := range r.Images {
		result.Images = append(result.Images, Image(image))
	}
	return result
}

// read returns an error unless the workload exists and has a history.
func (c *Client) read(ctx context.Context, w Workload) (*workload.Workload, *stored.History, error) {
	named := &workload.Workload{}
	named.APIVersion, named.Kind, named.Namespace, named.Name = "apps/v1", string(w.Kind), w.Namespace, w.Name
	if c == nil || c.session.Cluster == nil {
		return nil, nil, errNoClient
	} else if !named.KeepsRunning() {
		return nil, nil, fmt.Errorf("%s has no releases; name a Deployment, a StatefulSet or a DaemonSet", w)
	} else if len(validation.IsDNS1123Label(w.Namespace))+len(validation.IsDNS1123Subdomain(w.Name)) > 0 {
		return nil, nil, fmt.Errorf("%q in namespace %q cannot be a workload; check both names", w.Name, w.Namespace)
	}
	live, err := named.Live(ctx, c.session)
	if live == nil {
		return nil, nil, cmp.Or(err, fmt.Errorf("there is no %s; check the name, the namespace and the cluster", named))
	}
	history, err := record.Store{Session: c.session}.History(ctx, live)
	if err == nil && len(history.Releases) == 0 {
		err = fmt.Errorf("the %s has no history yet; that begins with its next release by this library", live)
	}
	return live, history, err
}

var errNoClient = errors.New("releases: the Client has no cluster: make it with NewClient")

// History returns the last ten releases, oldest first. The last one that passed is always among them.
func (c *Client) History(ctx context.Context, w Workload) (all []Release, _ error) {
	_, history, err := c.read(ctx, w)
	if err != nil {
		return nil, err
	}
	for _, r := range history.Releases {
		all = append(all, releaseOf(&r))
	}
	return all, nil
}

// Status is where a workload stands.
type Status struct {
	Workload
	Group string `json:"group,omitempty"`
	// Running is the number of the release that the workload has, or zero if that has not passed.
	Running int `json:"running"`
	// Pinned says that updates leave it alone.
	Pinned bool    `json:"pinned"`
	Latest Release `json:"latest"`
}

// Status also shows a release that is under way.
func (c *Client) Status(ctx context.Context, w Workload) (Status, error) {
	live, history, err := c.read(ctx, w)
	if err != nil {
		return Status{}, err
	}
	status := Status{Workload: w, Group: history.Group, Pinned: len(history.Pinned) > 0, Latest: releaseOf(history.Latest())}
	if running := record.Running(history, live); running != nil {
		status.Running = running.Number
	}
	return status, nil
}

// Members returns the workloads of a group that are in one namespace, each after those it needs.
func (c *Client) Members(ctx context.Context, namespace, group string) (members []Workload, _ error) {
	if c == nil || c.session.Cluster == nil {
		return nil, errNoClient
	} else if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(group)) > 0 {
		return nil, fmt.Errorf("%q in namespace %q cannot be a group; check both names", group, namespace)
	}
	histories, err := record.Histories(ctx, c.session, namespace, labels.Set{stored.GroupLabel: group})
	if len(histories) == 0 || err != nil {
		return nil, cmp.Or(err, fmt.Errorf("no workload in namespace %s has been released in the group %q; check both", namespace, group))
	}
	slices.SortStableFunc(histories, func(a, b *stored.History) int { return a.Stage - b.Stage })
	for _, h := range histories {
		members = append(members, Workload{rollout.Kind(h.Kind), namespace, h.Name})
	}
	return members, nil
}

// Unpin has the next update apply the program again, even a release that the setting servicedeploy:refuseRepeats would
// refuse. It changes no pod, and reports whether there was anything to undo.
func (c *Client) Unpin(ctx context.Context, w Workload) (changed bool, _ error) {
	live, _, err := c.read(ctx, w)
	if err != nil {
		return false, err
	}
	err = record.Store{Session: c.session}.Edit(ctx, live, func(h *stored.History) error {
		changed, h.Pinned = changed || len(h.Pinned) > 0, nil
		if latest := h.Latest(); latest != nil {
			changed, latest.Blamed = changed || latest.Blamed, false
		}
		return nil
	})
	return changed, err
}
