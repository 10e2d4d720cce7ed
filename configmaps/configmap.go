package configmaps

import (
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
)

type handle = configref.ConfigMapHandle

// Source is a whole ConfigMap: a *[ConfigMap] or an *[External].
type Source interface{ configref.ConfigMap }

// Ref names one key of a ConfigMap. The zero Ref refers to no ConfigMap.
type Ref opaque.Sealed[configref.Key]

func ref(of Source, key string) Ref {
	return opaque.Wrap[Ref](configref.Key{Object: configref.OfConfigMap(of), Name: key})
}

// ConfigMap is a ConfigMap that the stack manages, with keys of type K. It is a [pulumi.Resource].
type ConfigMap[K ~string] struct {
	pulumi.CustomResource
	handle

	// Name is the ConfigMap's name in the cluster, which changes with its values.
	Name pulumi.StringOutput
	// ConfigMap is the Kubernetes resource.
	ConfigMap *pcorev1.ConfigMap
}

// Key refers to one of the ConfigMap's keys. On a nil ConfigMap it returns a Ref to none.
func (c *ConfigMap[K]) Key(key K) Ref { return ref(c, string(key)) }

// External is a ConfigMap that something else manages, with keys of type K.
type External[K ~string] struct{ handle }

// Existing refers to a ConfigMap that is in the cluster already. Nothing is read or registered. If
// keys are given, binding any other key is an error at preview.
func Existing[K ~string](name pulumi.StringInput, keys ...K) *External[K] {
	return &External[K]{configref.NewConfigMapHandle(configref.Existing(configref.KindConfigMap, name, keys))}
}

// InNamespace says where the ConfigMap is, so that binding it from another namespace is an error
// at preview. By default it is taken to be in the namespace of the pod that uses it.
func (e *External[K]) InNamespace(namespace pulumi.StringInput) *External[K] {
	if e != nil {
		e.handle = configref.NewConfigMapHandle(configref.OfConfigMap(e).InNamespace(namespace))
	}
	return e
}

// Key refers to one of the ConfigMap's keys. On a nil External it returns a Ref to none.
func (e *External[K]) Key(key K) Ref { return ref(e, string(key)) }
