package configref

import "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"

// Secret is sealed: only a type that embeds SecretHandle has it.
type Secret interface{ secret() *Object }

// SecretHandle makes a public type a Secret without exporting anything.
type SecretHandle struct{ object *Object }

// NewSecretHandle returns a handle on object.
func NewSecretHandle(object *Object) SecretHandle { return SecretHandle{object} }

func (h SecretHandle) secret() *Object { return h.object }

// OfSecret returns the Object behind s, or nil if s is nil.
func OfSecret(s Secret) *Object {
	if outputs.IsNil(s) {
		return nil
	}
	return s.secret()
}

// ConfigMap is sealed: only a type that embeds ConfigMapHandle has it.
type ConfigMap interface{ configMap() *Object }

// ConfigMapHandle makes a public type a ConfigMap without exporting anything.
type ConfigMapHandle struct{ object *Object }

// NewConfigMapHandle returns a handle on object.
func NewConfigMapHandle(object *Object) ConfigMapHandle { return ConfigMapHandle{object} }

func (h ConfigMapHandle) configMap() *Object { return h.object }

// OfConfigMap returns the Object behind c, or nil if c is nil.
func OfConfigMap(c ConfigMap) *Object {
	if outputs.IsNil(c) {
		return nil
	}
	return c.configMap()
}
