package configmaps

import (
	"encoding/base64"
	"fmt"
	"sync"
	"unicode/utf8"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// Builder describes a ConfigMap with keys of type K. Deploy reports any misuse.
type Builder[K ~string] opaque.Box[configref.Draft]

func (b *Builder[K]) model() *configref.Draft { return opaque.State(b) }

// New describes a ConfigMap. The values may be plain or outputs, and plain ones may be binary.
func New[K ~string](name string, data map[K]pulumi.StringInput) *Builder[K] {
	return opaque.New[Builder[K]](configref.NewDraft(name, data))
}

// FromEnvFile describes a ConfigMap with the variables of the .env file at path. Values are taken
// as written: nothing is expanded, and nothing comes from the environment.
func FromEnvFile(name, path string) *Builder[string] {
	return opaque.New[Builder[string]](configref.DraftFromEnvFile(name, path))
}

// InNamespace sets the namespace. The default is the provider's.
func (b *Builder[K]) InNamespace(namespace pulumi.StringInput) *Builder[K] {
	b.model().InNamespace(namespace)
	return b
}

// WithLabels adds labels to the ConfigMap.
func (b *Builder[K]) WithLabels(labels pulumi.StringMap) *Builder[K] {
	b.model().AddLabels(labels)
	return b
}

// WithAnnotations adds annotations to the ConfigMap. They are stored in plain text.
func (b *Builder[K]) WithAnnotations(annotations pulumi.StringMap) *Builder[K] {
	b.model().AddAnnotations(annotations)
	return b
}

// Deploy registers the ConfigMap. If the builder was misused it registers nothing, and the error
// lists every problem.
func (b *Builder[K]) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*ConfigMap[K], error) {
	draft := *b.model()
	draft.Kind = configref.KindConfigMap
	if err := draft.Validate(ctx, opts); err != nil {
		return nil, err
	}
	text, binary := split(ctx, &draft)
	// The provider replaces an immutable ConfigMap even under enableConfigMapMutable.
	args := &pcorev1.ConfigMapArgs{Immutable: pulumi.Bool(true)}
	if len(text) > 0 {
		args.Data = text
	}
	if len(binary) > 0 {
		args.BinaryData = binary
	}
	var resource *pcorev1.ConfigMap
	object, name, err := draft.Register(ctx, opts,
		func(metadata pmetav1.ObjectMetaArgs, opts []pulumi.ResourceOption) (_ configref.Resource, err error) {
			args.Metadata = metadata
			if resource, err = pcorev1.NewConfigMap(ctx, draft.Name, args, opts...); err != nil {
				return configref.Resource{}, err
			}
			return configref.Resource{CustomResource: resource, Metadata: resource.Metadata, Contents: []configref.Content{
				{Wanted: args.Data, Stored: resource.Data}, {Wanted: args.BinaryData, Stored: resource.BinaryData},
			}}, nil
		})
	if err != nil {
		return nil, err
	}
	return &ConfigMap[K]{CustomResource: resource, handle: configref.NewConfigMapHandle(object), Name: name, ConfigMap: resource}, nil
}

// split sorts the values into text and base64. Each is an input of its own, so a preview shows the known ones.
func split(ctx *pulumi.Context, draft *configref.Draft) (text, binary pulumi.StringMap) {
	text, binary = pulumi.StringMap{}, pulumi.StringMap{}
	checkSize := sync.OnceValue(func() error { return configref.CheckSize(known(ctx, draft.Data)) })
	for key, value := range draft.Data {
		switch plainText, plain := outputs.Plain(value); {
		case plain && utf8.ValidString(plainText):
			text[key] = value
		case plain:
			binary[key] = pulumi.String(base64.StdEncoding.EncodeToString([]byte(plainText)))
		default:
			public := outputs.Public(fmt.Sprintf("%s: key %q", draft.Subject(), key), value.ToStringOutput())
			text[key] = public.ApplyT(func(resolved string) (string, error) {
				if err := checkSize(); err != nil {
					return "", fmt.Errorf("%s: %w", draft.Subject(), err)
				}
				if !utf8.ValidString(resolved) {
					return "", fmt.Errorf("%s: the output for %q is not UTF-8; encode it, or put it in a Secret", draft.Subject(), key)
				}
				return resolved, nil
			}).(pulumi.StringOutput)
		}
	}
	return text, binary
}

// known waits for the values and returns those that are known. Joining them with ApplyT instead
// would make every one unknown if any is.
func known(ctx *pulumi.Context, data map[string]pulumi.StringInput) map[string]string {
	values := map[string]string{}
	for key, value := range data {
		// A value that fails does so under its own key too.
		if result, err := internals.UnsafeAwaitOutput(ctx.Context(), value.ToStringOutput()); err == nil && result.Known {
			values[key], _ = result.Value.(string)
		}
	}
	return values
}
