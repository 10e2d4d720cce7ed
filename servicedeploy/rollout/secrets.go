package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/api"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout/internal/redact"
)

func givenValues(opts Options) []string {
	values := slices.Clone(opts.Mask)
	for _, known := range opts.KnownSecrets {
		values = append(values, known...)
	}
	return values
}

// secretsOf tells, for each Secret that the containers can see, whether the pod requires it.
func secretsOf(pod *corev1.Pod) map[string]bool {
	required := map[string]bool{}
	add := func(name string, optional *bool) {
		required[name] = required[name] || optional == nil || !*optional
	}
	for _, c := range containersOf(pod) {
		for _, env := range c.spec.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				add(env.ValueFrom.SecretKeyRef.Name, env.ValueFrom.SecretKeyRef.Optional)
			}
		}
		for _, from := range c.spec.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.Name, from.SecretRef.Optional)
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			add(volume.Secret.SecretName, volume.Secret.Optional)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				add(source.Secret.Name, source.Secret.Optional)
			}
		}
	}
	return required
}

// changedSince says whether a Secret's values were edited, or it was recreated,
// after a container started, which then holds values that can no longer be read.
func changedSince(secret *corev1.Secret, started time.Time) bool {
	if started.Unix() <= 0 {
		return false
	}
	return secret.CreationTimestamp.After(started) || slices.ContainsFunc(secret.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		if entry.Time == nil || !entry.Time.After(started) {
			return false
		}
		fields, err := json.Marshal(entry.FieldsV1)
		return err != nil || bytes.Contains(fields, []byte(`"f:data"`)) || bytes.Contains(fields, []byte(`"f:stringData"`))
	})
}

// maskerFor masks what the caller gave and every Secret of the pod, for the
// output of a run that began at started. With an error, the masker lacks values
// and must not be used on a container's output.
func (w *wait) maskerFor(ctx context.Context, pod *corev1.Pod, started time.Time) (*redact.Masker, error) {
	required := secretsOf(pod)
	maps.DeleteFunc(required, func(name string, _ bool) bool { return len(w.opts.KnownSecrets[name]) > 0 })
	if len(required) == 0 {
		return w.masker, nil
	}

	names := slices.Sorted(maps.Keys(required))
	secrets := make([]corev1.Secret, len(names))
	errs := make([]error, len(names))
	var reads sync.WaitGroup
	for i, name := range names {
		reads.Go(func() {
			request := api.Request{Resource: corev1.SchemeGroupVersion.WithResource("secrets"), Namespace: pod.Namespace, Name: name}
			errs[i] = w.client.Read(ctx, request, &secrets[i])
		})
	}
	reads.Wait()

	values := givenValues(w.opts)
	var failure error
	for i, name := range names {
		if err := errs[i]; err != nil && (required[name] || api.Code(err) != http.StatusNotFound) {
			failure = fmt.Errorf("secret %s: %w", name, err)
		} else if changedSince(&secrets[i], started) {
			failure = fmt.Errorf("secret %s has changed since the container started", name)
		}
		for _, value := range secrets[i].Data {
			values = append(values, string(value))
		}
	}
	return redact.New(values), failure
}
