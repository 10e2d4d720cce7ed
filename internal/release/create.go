package release

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/typed"
)

const pollInterval = 250 * time.Millisecond

// Create is an object that Pulumi is about to create.
type Create struct {
	Object *Object
	// Retained says that Pulumi never deletes the object, so taking over one that exists is safe.
	Retained bool
	// Patience bounds the wait for a predecessor that is being deleted.
	Patience time.Duration
	// Progress receives a status line.
	Progress func(string)
}

// MakeRoom waits for predecessors that are being deleted, since Pulumi does not wait for a workload's
// pods to go. It refuses to go on if one stays: a provider before 4.29 would take that over, and then
// delete it along with its old entry in the state.
func (c Create) MakeRoom(ctx context.Context, client dynamic.Interface) error {
	var found []Object
	patience, cancel := context.WithTimeout(ctx, c.Patience)
	defer cancel()
	leaving := func() int { return slices.IndexFunc(found, func(o Object) bool { return o.DeletionTimestamp != nil }) }
	err := wait.PollUntilContextCancel(patience, pollInterval, true, func(context.Context) (_ bool, err error) {
		if found, err = c.predecessors(ctx, client); err != nil || leaving() < 0 {
			return true, err
		}
		c.Progress(fmt.Sprintf("waiting until the old %s is gone", describe(&found[leaving()])))
		return false, nil
	})
	switch {
	case leaving() >= 0:
		old := found[leaving()]
		return refusef("the old %s is still being deleted; see what holds it with `kubectl -n %s describe %s %s`",
			describe(&old), old.Namespace, strings.ToLower(old.Kind), old.Name)
	case err == nil && len(found) > 0 && !c.autoNamed() && !c.Retained && found[0].Labels[labels.ManagedBy] == labels.Library:
		return nameTaken(&found[0])
	default:
		return err
	}
}

func (c Create) autoNamed() bool { return c.Object.Annotations[labels.AutoNamed] == "true" }

func (c Create) predecessors(ctx context.Context, client dynamic.Interface) ([]Object, error) {
	if service := c.Object.Labels[labels.Name]; c.autoNamed() && service != "" {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return typed.List[Object](ctx, resourceOf(client, c.Object), k8slabels.Set{labels.Name: service}.String())
	}
	live, err := get[Object](ctx, client, c.Object)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []Object{*live}, nil
}

// swapBack is a jq program. Pulumi has two entries for an object that a failed update moved: the new
// one, and the old one marked for deletion. It swaps what they stand for, and leaves their order alone.
const swapBack = `def old: .delete and .outputs.metadata.namespace == $ns and .outputs.metadata.labels["` + labels.Name + `"] == $name ` +
	`and .inputs.metadata.annotations["` + labels.AutoNamed + `"] == null; ` +
	`.deployment.resources |= (. as $all | map(. as $this | . + (first($all[] ` +
	`| select(.urn == $this.urn and (if $this.delete then ($this | old) and (.delete | not) else old end)) | {id, inputs, outputs}) // {})))`

func nameTaken(live *Object) error {
	// The API server has validated the names and the label, so a shell takes them as they are.
	return refusef(`%s exists already, and this library made it. Creating it again could end with its deletion, so the update stopped.
If a failed update moved or renamed the service, and the program is back to what it was, run this and then "pulumi up":
  pulumi stack export | jq --arg ns %s --arg name '%s' '%s' | pulumi stack import
If the service's logical name or parent changed, give the old one with pulumi.Aliases.
If another stack has it, choose another name or namespace. If no stack has it any more, delete it:
  kubectl -n %[2]s delete %[5]s %[6]s`,
		describe(live), live.Namespace, live.Labels[labels.Name], swapBack, strings.ToLower(live.Kind), live.Name)
}
