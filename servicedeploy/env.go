package servicedeploy

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

// WithEnv sets a variable; the last setting of a name wins, also over the defaults PORT and
// POD_NAME. $(NAME) in value stands for another variable, whichever was set first. To pass a value
// exactly as it is, wrap it in podbuilder.Literal.
func (b *ServiceDeployment) WithEnv(name string, value pulumi.StringInput) *ServiceDeployment {
	b.main().WithEnv(name, value)
	return b
}

// WithEnvMap is WithEnv for each entry of values.
func (b *ServiceDeployment) WithEnvMap(values pulumi.StringMap) *ServiceDeployment {
	b.main().WithEnvMap(values)
	return b
}

// WithFieldEnv sets a variable to a field of the pod, such as "status.podIP".
func (b *ServiceDeployment) WithFieldEnv(name, fieldPath string) *ServiceDeployment {
	b.main().WithFieldEnv(name, fieldPath)
	return b
}

// WithSecret sets a variable to a key of a Secret.
func (b *ServiceDeployment) WithSecret(name string, key secrets.Ref) *ServiceDeployment {
	b.main().WithSecret(name, key)
	return b
}

// WithConditionalSecret is WithSecret if enabled is true and key came from a Secret that is not
// nil. If it is enabled and there is no Secret, it warns and binds nothing.
func (b *ServiceDeployment) WithConditionalSecret(enabled bool, name string, key secrets.Ref) *ServiceDeployment {
	switch {
	case !enabled:
	case opaque.Value(key).Object == nil:
		b.warnf("WithConditionalSecret(%q) is enabled, but there is no Secret, so nothing is bound", name)
	default:
		b.model().Main.SetEnvKey("WithConditionalSecret", name, opaque.Value(key))
	}
	return b
}

// WithSecretEnv makes every key of secret a variable. Variables set by name win.
func (b *ServiceDeployment) WithSecretEnv(secret secrets.Source) *ServiceDeployment {
	b.main().WithSecretEnv(secret)
	return b
}

// WithSecretFile mounts a key of a Secret as the read-only file at path.
func (b *ServiceDeployment) WithSecretFile(path string, key secrets.Ref) *ServiceDeployment {
	b.main().WithSecretFile(path, key)
	return b
}

// WithSecretFiles mounts every key of secret as a read-only file in directory.
func (b *ServiceDeployment) WithSecretFiles(directory string, secret secrets.Source) *ServiceDeployment {
	b.main().WithSecretFiles(directory, secret)
	return b
}

// WithConfig sets a variable to a key of a ConfigMap.
func (b *ServiceDeployment) WithConfig(name string, key configmaps.Ref) *ServiceDeployment {
	b.main().WithConfig(name, key)
	return b
}

// WithConfigEnv makes every key of config a variable. Variables set by name win.
func (b *ServiceDeployment) WithConfigEnv(config configmaps.Source) *ServiceDeployment {
	b.main().WithConfigEnv(config)
	return b
}

// WithConfigFile mounts a key of a ConfigMap as the read-only file at path.
func (b *ServiceDeployment) WithConfigFile(path string, key configmaps.Ref) *ServiceDeployment {
	b.main().WithConfigFile(path, key)
	return b
}

// WithConfigFiles mounts every key of config as a read-only file in directory.
func (b *ServiceDeployment) WithConfigFiles(directory string, config configmaps.Source) *ServiceDeployment {
	b.main().WithConfigFiles(directory, config)
	return b
}
