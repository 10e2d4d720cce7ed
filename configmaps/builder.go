package configmaps

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// Builder describes a ConfigMap with keys of type K. Deploy reports any misuse.
type Builder[K ~string] struct{ draft source.Draft }

// New describes a ConfigMap. The values may be plain or outputs, and plain ones may be binary.
func New[K ~string](name string, data map[K]pulumi.StringInput) *Builder[K] {
	return &Builder[K]{source.NewDraft(source.KindConfigMap, name, data)}
}

// FromEnvFile describes a ConfigMap with the variables of the .env file at path. Values are taken
// as written: nothing is expanded, and nothing comes from the environment.
func FromEnvFile(name, path string) *Builder[string] {
	return &Builder[string]{source.DraftFromEnvFile(source.KindConfigMap, name, path)}
}

// InNamespace sets the namespace. The default is the provider's.
func (b *Builder[K]) InNamespace(namespace pulumi.StringInput) *Builder[K] {
	if b != nil {
		b.draft.InNamespace(namespace)
	}
	return b
}

// Deploy registers the ConfigMap. If the builder was misused it registers nothing, and the error
// lists every problem.
func (b *Builder[K]) Deploy(ctx *pulumi.Context, opts ...pulumi.ResourceOption) (*ConfigMap[K], error) {
	if b == nil {
		b = New[K]("", nil)
	}
	draft := b.draft
	if err := draft.Validate(ctx, opts).Err(draft.Subject()); err != nil {
		return nil, err
	}
	text, binary := split(&draft)
	// The provider replaces an immutable ConfigMap even under enableConfigMapMutable.
	args := &corev1.ConfigMapArgs{Metadata: draft.Metadata(), Immutable: pulumi.Bool(true)}
	if len(text) > 0 {
		args.Data = text
	}
	if len(binary) > 0 {
		args.BinaryData = binary
	}
	resource, err := corev1.NewConfigMap(ctx, draft.Name, args, opts...)
	if err != nil {
		return nil, err
	}
	object, name := draft.Registered(resource.Metadata)
	return &ConfigMap[K]{CustomResource: resource, handle: source.NewConfigMapHandle(object), Name: name, ConfigMap: resource}, nil
}

// split sorts the values into text and base64. Plain values stay visible in a preview while
// outputs are unknown.
func split(draft *source.Draft) (text, binary pulumi.StringMap) {
	text, binary = pulumi.StringMap{}, pulumi.StringMap{}
	all := pulumi.StringMap{}
	for key, value := range draft.Data {
		all[key] = value
		if _, plain := leaf.Plain(value); !plain {
			all[key] = leaf.Public(fmt.Sprintf("%s: key %q", draft.Subject(), key), value.ToStringOutput())
		}
	}
	resolved := all.ToStringMapOutput()
	for key, value := range draft.Data {
		switch plainText, plain := leaf.Plain(value); {
		case plain && utf8.ValidString(plainText):
			text[key] = value
		case plain:
			binary[key] = pulumi.String(base64.StdEncoding.EncodeToString([]byte(plainText)))
		default:
			text[key] = resolved.ApplyT(func(values map[string]string) (string, error) {
				if err := source.CheckSize(values); err != nil {
					return "", fmt.Errorf("%s: %w", draft.Subject(), err)
				}
				if !utf8.ValidString(values[key]) {
					return "", fmt.Errorf("%s: the output for %q is not UTF-8; encode it, or put it in a Secret", draft.Subject(), key)
				}
				return values[key], nil
			}).(pulumi.StringOutput)
		}
	}
	return text, binary
}
