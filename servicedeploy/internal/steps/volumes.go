package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Volumes are the steps that guard the data of a workload. They run in a preview too.
type Volumes struct {
	Stack workload.Stack
	// Own maps the name of each claim that is made for the workload to its Storage.Replaces.
	Own map[string]string
	// Earlier returns the claims that the service had after its last update.
	Earlier func() []stored.Claim
	// Declared reports whether the program still makes a claim.
	Declared func(stored.Claim) bool
	// Autoscaled says that an autoscaler can run several pods.
	Autoscaled bool
	// Overlaps says that old and new pods can run at once, where the preview of an adoption cannot see that in the write.
	Overlaps bool
}

// Step refuses a write that would lose sight of data, or give a volume a second writer.
func (v Volumes) Step(ctx context.Context, s session.Session, w Write) error {
	next, nextErr := workload.From(w.Sent)
	before, beforeErr := workload.From(w.SentBefore)
	// A preview may not know the namespace, and the update checks again.
	if err := errors.Join(nextErr, beforeErr); err != nil || w.Preview && session.Field(w.Sent, "/metadata/namespace") == nil {
		return err
	}
	if before != nil && v.Autoscaled && before.WouldMultiply(2) && before.Spec.Replicas != nil &&
		!slices.Equal(before.Writes(), next.Writes()) {
		return fmt.Errorf("the autoscaler could start a second pod on the claim %s before this release has left it; "+
			"release with WithReplicas(1) first, and turn autoscaling on in the next update", before.Writes()[0])
	}
	if err := v.keepData(ctx, s, before, next); err != nil {
		return err
	}
	overlaps := func(w *workload.Workload) bool {
		return w.Overlaps() || w.Annotations[stored.AutoscaledAnnotation] != "" && v.Autoscaled
	}
	if !overlaps(next) && !v.Overlaps || before != nil && overlaps(before) && !w.ChangesPods() {
		return nil
	}
	return v.checkAccessModes(ctx, s, next)
}

// keepData refuses a claim that is new to the service while an old one is left behind.
func (v Volumes) keepData(ctx context.Context, s session.Session, before, next *workload.Workload) error {
	if len(v.Own) == 0 {
		return nil
	}
	// old has the claims that may hold the service's data. One that it had under its present name maps to "". One of a
	// predecessor maps to its mount path, and counts only for a new claim at the same path.
	old := map[stored.Claim]string{}
	here := func(name string) stored.Claim { return stored.Claim{Namespace: next.Namespace, Name: name} }
	if before == nil {
		err := s.Precaution(ctx, "look for data under an earlier name", func() error {
			others, err := v.Stack.Predecessors(ctx, s, next)
			for _, other := range others {
				for _, volume := range other.Volumes() {
					old[here(volume.Claim)] = volume.Path
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	} else {
		for _, volume := range before.Volumes() {
			old[here(volume.Claim)] = ""
		}
	}
	for _, claim := range v.Earlier() {
		old[stored.Claim{Namespace: claim.Namespace, Name: claim.Name}] = ""
	}
	for _, volume := range next.Volumes() {
		replaces, own := v.Own[volume.Claim]
		if _, had := old[here(volume.Claim)]; had || !own {
			continue
		}
		var left []stored.Claim
		for claim, path := range old {
			mounted := slices.ContainsFunc(next.Volumes(), func(other workload.Volume) bool { return here(other.Claim) == claim })
			if (path == "" || path == volume.Path) && !mounted && !v.Declared(claim) {
				left = append(left, claim)
			}
		}
		slices.SortFunc(left, func(a, b stored.Claim) int { return strings.Compare(a.ID(), b.ID()) })
		if len(left) > 0 && !slices.ContainsFunc(left, func(claim stored.Claim) bool { return claim.Name == replaces }) {
			return leftBehind(next, volume, left[0])
		}
	}
	return nil
}

func leftBehind(next *workload.Workload, volume workload.Volume, old stored.Claim) error {
	keep := fmt.Sprintf("To keep the data, mount the old claim, which one pod can do:\n"+
		"  WithStorage(servicedeploy.Storage{ExistingClaim: pulumi.String(%q), MountPath: %q})", old.Name, volume.Path)
	if old.Namespace != next.Namespace {
		keep = fmt.Sprintf("A claim cannot change its namespace. To keep the data, stay with InNamespace(pulumi.String(%q)).", old.Namespace)
	}
	return fmt.Errorf("the %s would start on the claim %s, and its data is in %s.\n%s\nTo start empty, "+
		"add this to its Storage:\n  Replaces: %q",
		next, volume.Claim, old.ID(), keep, old.Name)
}

// checkAccessModes reads the claims that are not the workload's own, since the program only guesses at those.
func (v Volumes) checkAccessModes(ctx context.Context, s session.Session, next *workload.Workload) (err error) {
	for _, name := range next.Writes() {
		if _, own := v.Own[name]; own || name == "" || err != nil {
			continue
		}
		err = s.Precaution(ctx, "read the access mode of the claim "+name, func() error {
			claim, err := workload.Claims.In(s.Cluster, next.Namespace).Get(ctx, name)
			if err != nil {
				return session.IgnoreNotFound(err) // This update may yet make it.
			}
			modes := sets.New(claim.Spec.AccessModes...)
			if modes.Has(corev1.ReadWriteMany) || !modes.HasAny(corev1.ReadWriteOnce, corev1.ReadWriteOncePod) {
				return nil
			}
			return session.Refusef("the claim %s has a single writer, and the %s can run two pods at once. Run one, and mount it with:\n"+
				"  WithStorage(servicedeploy.Storage{ExistingClaim: pulumi.String(%[1]q), AccessMode: corev1.%[3]s, MountPath: ...})",
				name, next, claim.Spec.AccessModes[0])
		})
	}
	return err
}
