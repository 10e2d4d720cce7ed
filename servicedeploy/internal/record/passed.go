package record

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/conceal"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

func (s Store) passedName() string { return s.Owner.Name + stored.PassedSuffix }

// Read returns nil if nothing is recorded for this workload.
func (s Store) Read(ctx context.Context, w *workload.Workload) (*stored.Passed, error) {
	if s.Owner == nil {
		return nil, nil
	}
	live, err := cluster.ConfigMaps.In(s.Cluster, s.Owner.Namespace).Get(ctx, s.passedName())
	if err != nil || live.Labels[stored.ReleaseLabel] != string(s.Owner.UID) {
		return nil, session.IgnoreNotFound(err)
	}
	var passed stored.Passed
	if err := json.Unmarshal([]byte(live.Data[stored.PassedKey]), &passed); err != nil {
		return nil, fmt.Errorf("the ConfigMap %s/%s was edited; delete it: %w", live.Namespace, live.Name, err)
	}
	if passed.Kind != w.Kind || passed.Name != w.Name {
		return nil, nil
	}
	return &passed, nil
}

// Write records that the pods, which run the template of w, have passed. With no pods, it records that nothing has.
// earlier may be nil.
func (s Store) Write(ctx context.Context, w *workload.Workload, pods []corev1.Pod, earlier *stored.Passed) error {
	passed := stored.Passed{Kind: w.Kind, Name: w.Name}
	if len(pods) > 0 {
		passed = passedBy(w, w.PodTree(), pods)
	}
	if err := s.write(ctx, passed); err != nil || earlier == nil || !earlier.Concealed {
		return err
	}
	return s.remove(ctx, cluster.Secrets)
}

func passedBy(w *workload.Workload, template session.Tree, pods []corev1.Pod) stored.Passed {
	return stored.Passed{Kind: w.Kind, Name: w.Name, Template: template, Settings: w.Settings(), Digests: workload.DigestsOf(pods)}
}

// Begin starts the record of a live workload. The named revision stands in for one that passed, or else the one that
// most of the serving pods run.
//
// The program may no longer say which of that revision's values are secret, and a rollback must not put a secret where
// a refresh would read it as plain text. So every value that is not among the public ones moves to a Secret.
func (s Store) Begin(ctx context.Context, live *workload.Workload, revision string, public []string) error {
	revisions, revisionsErr := live.Revisions(ctx, s.Session)
	serving, servingErr := live.Serving(ctx, s.Session)
	if err := errors.Join(revisionsErr, servingErr); err != nil {
		return err
	}
	at := slices.IndexFunc(revisions, func(r workload.Revision) bool { return r.Name == revision })
	if at < 0 {
		most := 0
		for i, r := range revisions {
			count := len(r.Among(serving))
			if count > most || count > 0 && count == most && r.CreationTimestamp.Before(&revisions[at].CreationTimestamp) {
				at, most = i, count
			}
		}
	}
	if at < 0 {
		return s.Write(ctx, live, nil, nil)
	}
	passed := passedBy(live, revisions[at].Template, revisions[at].Among(serving))
	values, err := concealIn(passed.Template, s.passedName(), public)
	if passed.Concealed = len(values) > 0; err == nil && passed.Concealed {
		err = s.apply(ctx, cluster.Secrets, "Secret", "stringData", values)
	}
	if err != nil {
		return err
	}
	return s.write(ctx, passed)
}

// concealIn makes template read what is not public from the named Secret, and returns that Secret's values.
func concealIn(template session.Tree, secret string, public []string) (map[string]string, error) {
	typed, err := workload.Template(template)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, containers := range [][]corev1.Container{typed.Spec.InitContainers, typed.Spec.Containers} {
		for i := range containers {
			own, err := conceal.Container(&containers[i], secret, func(text string) (string, bool) {
				return text, text != "" && !slices.Contains(public, text)
			})
			if err != nil {
				return nil, err
			}
			maps.Copy(values, own)
		}
	}
	if len(values) > 0 {
		template["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed.Spec)
	}
	return values, err
}

// Forget deletes the record of a service that no longer asks for a rollback, since later releases would not renew it.
func (s Store) Forget(ctx context.Context, passed *stored.Passed) error {
	if err := s.remove(ctx, cluster.ConfigMaps); err != nil || !passed.Concealed {
		return err
	}
	return s.remove(ctx, cluster.Secrets)
}

func (s Store) write(ctx context.Context, passed stored.Passed) error {
	text, err := json.Marshal(passed)
	if err != nil {
		return err
	}
	return s.apply(ctx, cluster.ConfigMaps, "ConfigMap", "data", map[string]string{stored.PassedKey: string(text)})
}

func (s Store) apply(ctx context.Context, resource cluster.Watchable, kind, field string, data map[string]string) error {
	metadata := s.owned()
	metadata.Name = s.passedName()
	object := session.Tree{"apiVersion": "v1", "kind": kind, "metadata": metadata, field: data}
	if _, err := s.objects(resource).Apply(ctx, metadata.Name, object, stored.ReleaseManager, true); err != nil {
		return fmt.Errorf("the release to roll back to cannot be recorded: %w", err)
	}
	return nil
}

func (s Store) remove(ctx context.Context, resource cluster.Watchable) error {
	live, err := s.objects(resource).Get(ctx, s.passedName())
	if err == nil {
		err = s.objects(resource).Delete(ctx, live.Name, live.UID)
	}
	return session.IgnoreNotFound(err)
}

func (s Store) objects(resource cluster.Watchable) cluster.Objects[session.Object] {
	return cluster.Resource[session.Object](resource.GVR()).In(s.Cluster, s.Owner.Namespace)
}
