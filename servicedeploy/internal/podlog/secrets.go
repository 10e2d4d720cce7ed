package podlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/waitopts"
)

// Reader reads the output of pods for one wait.
type Reader struct {
	// masker hides the values that the caller gave.
	masker *redact.Masker
	conn   *cluster.Connection
	opts   waitopts.Options
	given  []string
}

func NewReader(conn *cluster.Connection, opts waitopts.Options) *Reader {
	given := slices.Concat(append(slices.Collect(maps.Values(opts.KnownSecrets)), opts.Mask)...)
	return &Reader{masker: redact.New(given), conn: conn, opts: opts, given: given}
}

// Masker masks only what the caller gave, so it is not for a container's output. pod may be nil.
func (r *Reader) Masker(pod *corev1.Pod) *redact.Masker { return r.masker.Sparing(namesIn(pod)...) }

// namesIn lists the names and image references that messages about a pod may quote.
func namesIn(pod *corev1.Pod) []string {
	if pod == nil {
		return nil
	}
	names := slices.AppendSeq([]string{pod.Name, pod.Namespace, pod.Spec.NodeName, pod.Spec.ServiceAccountName}, maps.Keys(secretsOf(pod)))
	for _, c := range verdict.ContainersOf(pod) {
		// The runtime quotes the registry and the repository apart, in URLs.
		registry, rest, _ := strings.Cut(c.Spec.Image, "/")
		repository, _, _ := strings.Cut(rest, ":")
		names = append(names, c.Spec.Name, c.Spec.Image, registry, repository)
	}
	for _, volume := range pod.Spec.Volumes {
		names = append(names, volume.Name)
		if volume.ConfigMap != nil {
			names = append(names, volume.ConfigMap.Name)
		}
	}
	return names
}

// ErrorText returns err's text, with the part that came from the API server masked.
func ErrorText(err error, masker *redact.Masker, limit int) string {
	text := err.Error()
	if failure, ok := errors.AsType[*cluster.Error](err); ok {
		if own, quotes := strings.CutSuffix(text, failure.Err.Error()); quotes {
			text = own + masker.Quote(failure.Err.Error(), limit)
		}
	}
	return redact.Own(text, limit)
}

// secretsOf tells, for each Secret that the containers can see, whether the pod requires it.
func secretsOf(pod *corev1.Pod) map[string]bool {
	required := map[string]bool{}
	add := func(name string, optional *bool) {
		required[name] = required[name] || !ptr.Deref(optional, false)
	}
	for _, c := range verdict.ContainersOf(pod) {
		for _, env := range c.Spec.Env {
			if env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil {
				add(env.ValueFrom.SecretKeyRef.Name, env.ValueFrom.SecretKeyRef.Optional)
			}
		}
		for _, from := range c.Spec.EnvFrom {
			if from.SecretRef != nil {
				add(from.SecretRef.Name, from.SecretRef.Optional)
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			add(volume.Secret.SecretName, volume.Secret.Optional)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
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

// MaskerFor masks what the caller gave and every Secret of the pod, for the
// output of a run that began at started. With an error, the masker lacks values
// and must not be used on a container's output.
func (r *Reader) MaskerFor(ctx context.Context, pod *corev1.Pod, started time.Time) (*redact.Masker, error) {
	required := secretsOf(pod)
	names := slices.Sorted(maps.Keys(required))
	secrets, errs := make([]corev1.Secret, len(names)), make([]error, len(names))
	var reads sync.WaitGroup
	// Known Secrets are read too, because someone may have edited them in the cluster.
	for i, name := range names {
		reads.Go(func() {
			request := cluster.Request{Resource: cluster.Secrets.GVR(), Namespace: pod.Namespace, Name: name}
			errs[i] = r.conn.Do(ctx, request, &secrets[i])
		})
	}
	reads.Wait()

	values := slices.Clone(r.given)
	var failure error
	for i, name := range names {
		dispensable := len(r.opts.KnownSecrets[name]) > 0 || !required[name] && cluster.Code(errs[i]) == http.StatusNotFound
		if errs[i] != nil && !dispensable {
			failure = fmt.Errorf("secret %s: %w", name, errs[i])
		} else if changedSince(&secrets[i], started) {
			failure = fmt.Errorf("secret %s has changed since the container started", name)
		}
		for _, value := range secrets[i].Data {
			values = append(values, string(value))
		}
	}
	return redact.New(values).Sparing(namesIn(pod)...), failure
}
