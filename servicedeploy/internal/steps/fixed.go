package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// Fixed has the fields of a StatefulSet that Kubernetes does not let change, as the program gives them. A
// template's size is one too, so the claims grow and the template stays.
type Fixed struct{ Spec appsv1.StatefulSetSpec }

// BeforeWrite is a Step. It refuses any change but a larger size, and grows the claims. A preview tries that with a dry run.
func (f Fixed) BeforeWrite(ctx context.Context, s session.Session, w Write) error {
	if w.Creates() {
		return nil
	}
	set, err := session.Decode[appsv1.StatefulSet](w.Stored)
	if err != nil || set.Spec.Selector == nil {
		return err
	}
	if field := f.changedField(&set.Spec); field != "" {
		return fmt.Errorf("the StatefulSet %[1]s/%[2]s cannot change its %[3]s. "+
			"Put that back, or make it again around its pods and claims, which stay as they are:\n"+
			"  kubectl -n %[1]s delete statefulset %[2]s --cascade=orphan\n  pulumi up --refresh", set.Namespace, set.Name, field)
	}
	var sizes map[string]resource.Quantity
	_ = json.Unmarshal([]byte(set.Annotations[stored.SizesAnnotation]), &sizes) // An adopted one has only its templates.
	grows := false
	for _, template := range set.Spec.VolumeClaimTemplates {
		size, known := sizes[template.Name]
		if !known {
			size = sizeOf(&template)
		}
		wanted := sizeOf(f.template(template.Name))
		if grows = grows || wanted.Cmp(size) > 0; wanted.Cmp(size) < 0 {
			return fmt.Errorf("the volume %q of the StatefulSet %s/%s cannot shrink from %s; put that back", template.Name, set.Namespace, set.Name,
				&size)
		}
	}
	if !grows {
		return nil
	}
	return f.grow(ctx, s, set, w.Preview)
}

// GrowNewClaims follows a rollout. The claims of new pods have the size that the template was made with.
func (f Fixed) GrowNewClaims(ctx context.Context, s session.Session, w *workload.Workload) error {
	return s.Precaution(ctx, "grow the claims of the new pods", func() error {
		set, err := cluster.StatefulSets.In(s.Cluster, w.Namespace).Get(ctx, w.Name)
		if err != nil {
			return err
		}
		return f.grow(ctx, s, set, false)
	})
}

func (f Fixed) grow(ctx context.Context, s session.Session, set *appsv1.StatefulSet, dryRun bool) error {
	if s.Unreachable != nil {
		return fmt.Errorf("the claims of the StatefulSet %s cannot grow: %w", set.Name, s.Require())
	}
	all := workload.Claims.In(s.Cluster, set.Namespace)
	found, err := all.List(ctx, set.Spec.Selector.MatchLabels)
	for _, claim := range found {
		// A claim is named <template>-<set>-<number>.
		name, own := strings.CutSuffix(strings.TrimRight(claim.Name, "0123456789"), "-"+set.Name+"-")
		template := f.template(name)
		// One that is not bound cannot change, and grows after the rollout.
		if !own || template == nil || claim.Status.Phase != corev1.ClaimBound ||
			claim.Spec.Resources.Requests.Storage().Cmp(sizeOf(template)) >= 0 {
			continue
		}
		size := sizeOf(template)
		patch := session.Tree{"spec": session.Tree{"resources": session.Tree{"requests": session.Tree{"storage": size.String()}}}}
		if _, err := all.DryRun(dryRun).Patch(ctx, claim.Name, types.MergePatchType, patch, stored.ClaimManager); err != nil {
			return session.Refusef("the claim %s/%s cannot grow to %s; set allowVolumeExpansion on its storage class, or put the size back: %w",
				claim.Namespace, claim.Name, &size, err)
		} else if !dryRun {
			s.Info(fmt.Sprintf("The claim %s now asks for %s.", claim.Name, &size))
		}
	}
	return err
}

func sizeOf(claim *corev1.PersistentVolumeClaim) resource.Quantity {
	return *claim.Spec.Resources.Requests.Storage()
}

func (f Fixed) template(name string) *corev1.PersistentVolumeClaim {
	for i, template := range f.Spec.VolumeClaimTemplates {
		if template.Name == name {
			return &f.Spec.VolumeClaimTemplates[i]
		}
	}
	return nil
}

// changedField names a field that differs from the live one, or returns "".
func (f Fixed) changedField(live *appsv1.StatefulSetSpec) string {
	policy := func(spec *appsv1.StatefulSetSpec) appsv1.PodManagementPolicyType {
		return cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	}
	switch {
	case !equality.Semantic.DeepEqual(live.Selector, f.Spec.Selector):
		return "selector from " + metav1.FormatLabelSelector(live.Selector)
	case live.ServiceName != f.Spec.ServiceName:
		return fmt.Sprintf("service name from %q", live.ServiceName)
	case policy(live) != policy(&f.Spec):
		return fmt.Sprintf("way to start from %s", policy(live))
	case len(live.VolumeClaimTemplates) != len(f.Spec.VolumeClaimTemplates):
		return fmt.Sprintf("number of volumes from %d", len(live.VolumeClaimTemplates))
	}
	apartFromSize := func(template *corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaimSpec {
		spec := template.Spec
		spec.Resources, spec.VolumeMode = corev1.VolumeResourceRequirements{}, new(ptr.Deref(spec.VolumeMode, corev1.PersistentVolumeFilesystem))
		return spec
	}
	for _, template := range live.VolumeClaimTemplates {
		if wanted := f.template(template.Name); wanted == nil || !equality.Semantic.DeepEqual(apartFromSize(&template), apartFromSize(wanted)) {
			return fmt.Sprintf("volume %q, except for a larger size", template.Name)
		}
	}
	return ""
}
