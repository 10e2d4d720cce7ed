package secrets

import (
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
)

type handle = configref.SecretHandle

// Source is a whole Secret: a *[Secret] or an *[External].
type Source interface{ configref.Secret }

// Ref names one key of a Secret. The zero Ref refers to no Secret.
type Ref opaque.Sealed[configref.Key]

func ref(of Source, key string) Ref {
	return opaque.Wrap[Ref](configref.Key{Object: configref.OfSecret(of), Name: key})
}

// Secret is a Secret that the stack manages, with keys of type K. It is a [pulumi.Resource].
type Secret[K ~string] struct {
	pulumi.CustomResource
	handle

	// Name is the Secret's name in the cluster, which changes with its values.
	Name pulumi.StringOutput
	// Secret is the Kubernetes resource.
	Secret *pcorev1.Secret
}

// Key refers to one of the Secret's keys. On a nil Secret it returns a Ref to no Secret.
func (s *Secret[K]) Key(key K) Ref { return ref(s, string(key)) }

// External is a Secret that something else manages, with keys of type K.
type External[K ~string] struct{ handle }

// Existing refers to a Secret that is in the cluster already. Nothing is read or registered. If
// keys are given, binding any other key is an error at preview.
func Existing[K ~string](name pulumi.StringInput, keys ...K) *External[K] {
	return &External[K]{configref.NewSecretHandle(configref.Existing(configref.KindSecret, name, keys))}
}

// InNamespace says where the Secret is, so that binding it from another namespace is an error at
// preview. By default it is taken to be in the namespace of the pod that uses it.
func (e *External[K]) InNamespace(namespace pulumi.StringInput) *External[K] {
	if e != nil {
		e.handle = configref.NewSecretHandle(configref.OfSecret(e).InNamespace(namespace))
	}
	return e
}

// Key refers to one of the Secret's keys. On a nil External it returns a Ref to no Secret.
func (e *External[K]) Key(key K) Ref { return ref(e, string(key)) }
