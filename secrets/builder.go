package secrets

import (
	"encoding/base64"
	"fmt"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	core "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// Builder describes a Secret with keys of type K. Deploy reports any misuse.
type Builder[K ~string] struct {
	draft      source.Draft
	secretType core.SecretType
	// check looks at the resolved values. Its error must not quote them.
	check func(values map[string]string) error
	// masked are secret parts of the values that could be printed on their own.
	masked []pulumi.StringOutput
}

// New describes an Opaque Secret. The values may be plain, outputs, or binary.
func New[K ~string](name string, data map[K]pulumi.StringInput) *Builder[K] {
	return &Builder[K]{draft: source.NewDraft(source.KindSecret, name, data), secretType: core.SecretTypeOpaque}
}

// FromEnvFile describes an Opaque Secret with the variables of the .env file at path. Values are
// taken as written: nothing is expanded, and nothing comes from the environment.
func FromEnvFile(name, path string) *Builder[string] {
	return &Builder[string]{draft: source.DraftFromEnvFile(source.KindSecret, name, path), secretType: core.SecretTypeOpaque}
}

// InNamespace sets the namespace. The default is the provider's.
func (b *Builder[K]) InNamespace(namespace pulumi.StringInput) *Builder[K] {
	if b != nil {
		b.draft.InNamespace(namespace)
	}
	return b
}

// Deploy registers the Secret. If the builder was misused it registers nothing, and the error
// lists every problem.
func (b *Builder[K]) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Secret[K], error) {
	if b == nil {
		b = New[K]("", nil)
	}
	draft := b.draft
	if err := draft.Validate(ctx, opts).Err(draft.Subject()); err != nil {
		return nil, err
	}
	check := b.check
	if ctx.RunningWithMocks() {
		check = nil // Mocked outputs are not real certificates.
	}
	encoded := pulumi.StringMap(draft.Data).ToStringMapOutput().ApplyT(func(values map[string]string) (map[string]string, error) {
		err := source.CheckSize(values)
		if err == nil && check != nil {
			err = check(values)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", draft.Subject(), err)
		}
		data := make(map[string]string, len(values))
		for key, value := range values {
			data[key] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		return data, nil
	})
	resource, err := corev1.NewSecret(ctx, draft.Name, &corev1.SecretArgs{
		Metadata: draft.Metadata(),
		Type:     pulumi.String(b.secretType),
		// The provider replaces an immutable Secret even under enableSecretMutable.
		Immutable: pulumi.Bool(true),
		Data:      pulumi.ToSecret(encoded).(pulumi.StringMapOutput),
	}, opts...)
	if err != nil {
		return nil, err
	}
	object, name := draft.Registered(resource.Metadata)
	object.Type = b.secretType
	object.Values = append(object.Values, b.masked...)
	for _, key := range object.Keys {
		object.Values = append(object.Values, draft.Data[key].ToStringOutput())
	}
	return &Secret[K]{CustomResource: resource, handle: source.NewSecretHandle(object), Name: name, Secret: resource}, nil
}
