package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// Create guards the creation of an object.
type Create struct {
	// Workload says that Pulumi does not wait for the object's deletion.
	Workload bool
	// MayExist leaves an object of the same name to the provider, as when Pulumi never deletes it.
	MayExist bool
	// Patience bounds the wait for a predecessor that is being deleted.
	Patience time.Duration
}

// MakeRoom waits for predecessors that are being deleted. It refuses to go on if one stays: a provider
// before 4.29 would take that over, and then delete it along with its old entry in the state.
func (c Create) MakeRoom(ctx context.Context, s session.Session, w Write) error {
	if w.Preview || !w.Creates() {
		return nil
	}
	object, err := session.Decode[session.Object](w.Sent)
	autoNamed := object.Annotations[stored.AutoNamed] == "true"
	if err != nil || !c.Workload && (autoNamed || c.MayExist) {
		return err
	}
	return s.Precaution(ctx, "look for an earlier "+object.Kind, func() error {
		var found []session.Object
		leaving := -1
		err := wait.PollUntilContextTimeout(ctx, session.PollInterval, c.Patience, true, func(context.Context) (_ bool, err error) {
			found, err = predecessors(ctx, s, object, autoNamed)
			if leaving = slices.IndexFunc(found, func(o session.Object) bool { return o.DeletionTimestamp != nil }); leaving >= 0 {
				s.Progress(fmt.Sprintf("waiting until the old %s %s is gone", object.Kind, found[leaving].Name))
			}
			return leaving < 0, err
		})
		switch {
		case leaving >= 0:
			return session.Refusef("the old %s %s is still being deleted; see what holds it with `kubectl -n %s describe %s %[2]s`",
				object.Kind, found[leaving].Name, object.Namespace, strings.ToLower(object.Kind))
		case len(found) > 0 && !autoNamed && !c.MayExist && found[0].Labels[stored.ManagedByLabel] == stored.Library:
			return nameTaken(&found[0])
		default:
			return err
		}
	})
}

func predecessors(ctx context.Context, s session.Session, object *session.Object, autoNamed bool) ([]session.Object, error) {
	if service := object.Labels[stored.NameLabel]; autoNamed && service != "" {
		return session.Alike[session.Object](s, object).List(ctx, map[string]string{stored.NameLabel: service})
	}
	live, err := session.Alike[session.Object](s, object).Get(ctx, object.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []session.Object{*live}, nil
}

// swapBack is a jq program. Pulumi has two entries for an object that a failed update moved: the new
// one, and the old one marked for deletion. It swaps what they stand for, and leaves their order alone.
const swapBack = `def old: .delete and .outputs.metadata.namespace == $ns ` +
	`and .outputs.metadata.labels["` + stored.NameLabel + `"] == $name ` +
	`and .inputs.metadata.annotations["` + stored.AutoNamed + `"] == null; ` +
	`.deployment.resources |= (. as $all | map(. as $this | . + (first($all[] ` +
	`| select(.urn == $this.urn and (if $this.delete then ($this | old) and (.delete | not) else old end)) | {id, inputs, outputs}) // {})))`

func nameTaken(live *session.Object) error {
	// The API server has validated the names and the label, so a shell takes them as they are.
	return session.Refusef(`%s exists already, and this library made it. Creating it again could end with its deletion, so the update stopped.
If a failed update moved or renamed the service, and the program is back to what it was, run this and then "pulumi up":
  pulumi stack export | jq --arg ns %s --arg name '%s' '%s' | pulumi stack import
If the service's logical name or parent changed, give the old one with pulumi.Aliases.
If another stack has it, choose another name or namespace. If no stack has it any more, delete it:
  kubectl -n %[2]s delete %[5]s %[6]s`,
		session.Describe(live), live.Namespace, live.Labels[stored.NameLabel], swapBack, strings.ToLower(live.Kind), live.Name)
}
