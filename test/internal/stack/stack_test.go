//go:build e2e

package stack

import (
	"encoding/base64"
	"errors"
	"fmt"
	"testing"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// The programs here leave the library out, because it makes up for what they show.

func stash(value func(preview bool) (string, error)) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		input, err := value(ctx.DryRun())
		if err == nil {
			_, err = pulumi.NewStash(ctx, "note", &pulumi.StashArgs{Input: pulumi.String(input)})
		}
		return err
	}
}

func service(s *Stack, port int) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		_, err := pcorev1.NewService(ctx, "web", &pcorev1.ServiceArgs{
			Metadata: pmetav1.ObjectMetaArgs{Name: pulumi.String("web"), Namespace: s.NS(),
				Annotations: pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")}},
			Spec: pcorev1.ServiceSpecArgs{Ports: pcorev1.ServicePortArray{
				pcorev1.ServicePortArgs{Name: pulumi.String("http"), Port: pulumi.Int(port)},
			}},
		})
		return err
	}
}

func TestAnUpdateRunsItsPreviewFirst(t *testing.T) {
	t.Parallel()
	s := New(t)
	failing := func(inPreview bool) pulumi.RunFunc {
		return stash(func(preview bool) (string, error) {
			if preview == inPreview {
				return "", errors.New("refused")
			}
			return "text", nil
		})
	}
	early := s.Fail(failing(true))
	assert.True(t, early.PreviewFailed)
	assert.Contains(t, early.Text, "refused")
	assert.Empty(t, early.Changes)

	late := s.Fail(failing(false))
	assert.False(t, late.PreviewFailed)
	assert.NotContains(t, late.Changes, "create Stash note", "only the preview got that far")
	assert.NotContains(t, s.ExportedState(), "::note")
}

func TestAPlanBindsTheUpdate(t *testing.T) {
	t.Parallel()
	s := New(t)
	fickle := stash(func(preview bool) (string, error) { return fmt.Sprint(preview), nil })
	_, err := s.UpStrict(fickle)
	assert.ErrorContains(t, err, "violates plan")
	_, err = s.UpWithPlan(fickle)
	assert.ErrorContains(t, err, "violates plan")

	planned, err := s.UpWithPlan(stash(func(bool) (string, error) { return "steady", nil }))
	require.NoError(t, err)
	assert.Contains(t, planned.Changes, "create Stash note")
}

// fatalPanics turns the end of a test into something that a test can observe.
type fatalPanics struct{ testing.TB }

func (fatalPanics) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func requireLeak(t *testing.T, place string, operation func()) {
	t.Helper()
	defer func() { require.Contains(t, fmt.Sprint(recover()), "is in "+place) }()
	operation()
}

func TestALeakFailsTheTest(t *testing.T) {
	t.Parallel()
	s := New(fatalPanics{t})
	secret := s.Secret(`a "s3cret" <value>`)
	for _, before := range []string{"", "a", "ab"} {
		requireLeak(t, "the output", func() { s.RequireNoLeak(base64.StdEncoding.EncodeToString([]byte(before + secret + "after"))) })
	}
	failing := stash(func(bool) (string, error) { return "", errors.New(secret) })
	requireLeak(t, "the output", func() { s.Fail(failing) })
	requireLeak(t, "the output", func() { _, _ = s.TryPreview(failing) })

	// Only the plain API can get a value into the state unnoticed.
	s.setProgram(stash(func(bool) (string, error) { return secret, nil }))
	_, err := s.Auto.Up(t.Context())
	require.NoError(t, err)
	requireLeak(t, "the exported state", func() { s.RequireNoLeak("") })
	_, err = s.Auto.Destroy(t.Context())
	require.NoError(t, err)
	requireLeak(t, "the stored state", func() { s.Refresh() })
}

// It must pass alike with a new provider, and with an old one under imitation.
func TestCreatesAreThoseOfANewProvider(t *testing.T) {
	t.Parallel()
	s := New(t)
	s.Up(service(s, 3000))
	created := kube.Get[corev1.Service](t, s.Namespace, "services", "web").ManagedFields
	require.Len(t, created, 1)
	assert.Equal(t, "pulumi-kubernetes", created[0].Manager)
	assert.Equal(t, metav1.ManagedFieldsOperationUpdate, created[0].Operation)

	changed := s.Fail(service(s, 4000))
	assert.True(t, changed.PreviewFailed)
	assert.Contains(t, changed.Text, `Duplicate value: "http"`)
	_, err := s.Auto.Up(t.Context())
	require.NoError(t, err, "without a preview, the provider takes the fields over")
	s.Up(service(s, 5000))

	_, err = s.CLI("state", "delete", "urn:pulumi:test::e2e::kubernetes:core/v1:Service::web", "--yes")
	require.NoError(t, err)
	again := s.Fail(nil)
	assert.False(t, again.PreviewFailed)
	assert.Contains(t, again.Text, `services "web" already exists`)
}

func TestNoImitationLeavesTheProviderAlone(t *testing.T) {
	t.Parallel()
	s := New(t, NoImitation())
	s.Up(service(s, 3000))
	operation := kube.Get[corev1.Service](t, s.Namespace, "services", "web").ManagedFields[0].Operation
	assert.Equal(t, ProviderUpserts(t), operation == metav1.ManagedFieldsOperationApply, "provider %s created with %s", ProviderVersion(t),
		operation)
}
