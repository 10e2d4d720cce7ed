package suspend

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// plan is the one write that a call needs, and the state that it leads to.
type plan struct {
	// patch is nil when the workload is as wanted already.
	patch     *patch
	suspended bool
	replicas  int32
}

// patch is a JSON merge patch.
type patch struct {
	Metadata struct {
		// ResourceVersion makes the write fail with a conflict when the workload has changed.
		ResourceVersion string `json:"resourceVersion"`
		// Annotations with a nil value are removed.
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec patchSpec `json:"spec,omitzero"`
}

type patchSpec struct {
	Replicas *int32 `json:"replicas,omitempty"`
	Suspend  *bool  `json:"suspend,omitempty"`
}

func newPatch(o *object, annotation string, value *string, spec patchSpec) *patch {
	p := &patch{Spec: spec}
	p.Metadata.ResourceVersion = o.Metadata.ResourceVersion
	p.Metadata.Annotations = map[string]*string{annotation: value}
	return p
}

func planSuspend(o *object, _ Options) (plan, error) {
	if o.Kind == CronJob {
		p := plan{suspended: true}
		if !o.Spec.Suspend {
			p.patch = newPatch(o, stored.SuspendedAnnotation, new("true"), patchSpec{Suspend: new(true)})
		}
		return p, nil
	}

	replicas := o.Spec.Replicas
	if _, isSaved := o.Metadata.Annotations[stored.SuspendedReplicasAnnotation]; isSaved && replicas == 0 {
		// A bad count stays for Resume to report: writing 0 over it would keep the workload down silently.
		saved, _ := savedCount(o)
		return plan{suspended: true, replicas: saved}, nil
	}
	if replicas > 0 && o.Spec.ClaimRetention.WhenScaled == "Delete" {
		return plan{}, errors.New("scaling to zero would delete its volumes: " +
			"set spec.persistentVolumeClaimRetentionPolicy.whenScaled to Retain first")
	}
	return plan{
		patch:     newPatch(o, stored.SuspendedReplicasAnnotation, new(strconv.Itoa(int(replicas))), patchSpec{Replicas: new(int32(0))}),
		suspended: true,
		replicas:  replicas,
	}, nil
}

func planResume(o *object, options Options) (plan, error) {
	if o.Kind == CronJob {
		if o.Metadata.Annotations[stored.SuspendedAnnotation] != "true" {
			return plan{suspended: o.Spec.Suspend}, nil
		}
		return plan{patch: newPatch(o, stored.SuspendedAnnotation, nil, patchSpec{Suspend: new(false)})}, nil
	}

	if o.Spec.Replicas > 0 {
		p := plan{replicas: o.Spec.Replicas}
		if _, isStale := o.Metadata.Annotations[stored.SuspendedReplicasAnnotation]; isStale {
			p.patch = newPatch(o, stored.SuspendedReplicasAnnotation, nil, patchSpec{})
		}
		return p, nil
	}
	replicas, err := savedCount(o)
	if err != nil {
		if options.FallbackReplicas == 0 {
			return plan{}, fmt.Errorf("%w; scale the workload up yourself, or set Options.FallbackReplicas", err)
		}
		replicas = options.FallbackReplicas
	}
	return plan{
		patch:     newPatch(o, stored.SuspendedReplicasAnnotation, nil, patchSpec{Replicas: &replicas}),
		suspended: replicas == 0,
		replicas:  replicas,
	}, nil
}

func savedCount(o *object) (int32, error) {
	text, ok := o.Metadata.Annotations[stored.SuspendedReplicasAnnotation]
	if !ok {
		return 0, fmt.Errorf("%w: it is at zero replicas without the annotation %s", ErrNoSavedCount, stored.SuspendedReplicasAnnotation)
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%w: the annotation %s is %.40q", ErrNoSavedCount, stored.SuspendedReplicasAnnotation, text)
	}
	return int32(count), nil
}
