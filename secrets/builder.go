package secrets

import (
	"encoding/base64"
	"fmt"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
)

// Builder describes a Secret with keys of type K. Deploy reports any misuse. Printing a Builder
// shows none of its values.
type Builder[K ~string] opaque.Box[draft]

type draft struct {
	configref.Draft
	secretType corev1.SecretType
	// check looks at the resolved values. Its error must not quote them.
	check func(values map[string]string) error
	// masked are secret parts of the values that could be printed on their own.
	masked []pulumi.StringOutput
}

func (b *Builder[K]) model() *draft { return opaque.State(b) }

// New describes an Opaque Secret. The values may be plain, outputs, or binary.
func New[K ~string](name string, data map[K]pulumi.StringInput) *Builder[K] {
	return opaque.New[Builder[K]](draft{Draft: configref.NewDraft(name, data), secretType: corev1.SecretTypeOpaque})
}

// FromEnvFile describes an Opaque Secret with the variables of the .env file at path. Values are
// taken as written: nothing is expanded, and nothing comes from the environment.
func FromEnvFile(name, path string) *Builder[string] {
	return opaque.New[Builder[string]](draft{Draft: configref.DraftFromEnvFile(name, path), secretType: corev1.SecretTypeOpaque})
}

// InNamespace sets the namespace. The default is the provider's.
func (b *Builder[K]) InNamespace(namespace pulumi.StringInput) *Builder[K] {
	b.model().InNamespace(namespace)
	return b
}

// WithLabels adds labels to the Secret.
func (b *Builder[K]) WithLabels(labels pulumi.StringMap) *Builder[K] {
	b.model().AddLabels(labels)
	return b
}

// WithAnnotations adds annotations to the Secret. They are stored in plain text.
func (b *Builder[K]) WithAnnotations(annotations pulumi.StringMap) *Builder[K] {
	b.model().AddAnnotations(annotations)
	return b
}

// Deploy registers the Secret. If the builder was misused it registers nothing, and the error
// lists every problem.
func (b *Builder[K]) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*Secret[K], error) {
	d := *b.model()
	d.Kind = configref.KindSecret
	if err := d.Validate(ctx, opts); err != nil {
		return nil, err
	}
	if ctx.RunningWithMocks() {
		d.check = nil // Mocked outputs are not real certificates.
	}
	// The provider replaces an immutable Secret even under enableSecretMutable.
	args := &pcorev1.SecretArgs{Type: pulumi.String(d.secretType), Immutable: pulumi.Bool(true)}
	if len(d.Data) > 0 {
		args.Data = pulumi.ToSecret(pulumi.StringMap(d.Data).ToStringMapOutput().ApplyT(d.encode)).(pulumi.StringMapOutput)
	}
	var resource *pcorev1.Secret
	object, name, err := d.Register(ctx, opts, func(
		metadata pmetav1.ObjectMetaArgs, opts []pulumi.ResourceOption,
	) (_ configref.Resource, err error) {
		args.Metadata = metadata
		if resource, err = pcorev1.NewSecret(ctx, d.Name, args, opts...); err != nil {
			return configref.Resource{}, err
		}
		return configref.Resource{CustomResource: resource, Metadata: resource.Metadata, Contents: []configref.Content{
			{Wanted: args.Data, Stored: resource.Data},
			{Wanted: pulumi.StringMap{"type": pulumi.String(d.secretType)}, Stored: pulumi.StringMap{"type": resource.Type}.ToStringMapOutput()},
		}}, nil
	})
	if err != nil {
		return nil, err
	}
	object.Type = d.secretType
	object.Values = append(object.Values, d.masked...)
	for _, key := range object.Keys {
		object.Values = append(object.Values, d.Data[key].ToStringOutput())
	}
	return &Secret[K]{CustomResource: resource, handle: configref.NewSecretHandle(object), Name: name, Secret: resource}, nil
}

// encode checks the resolved values and returns them as a Secret's data.
func (d *draft) encode(values map[string]string) (map[string]string, error) {
	err := configref.CheckSize(values)
	if err == nil && d.check != nil {
		err = d.check(values)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Subject(), err)
	}
	data := make(map[string]string, len(values))
	for key, value := range values {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return data, nil
}
