package secrets

import (
	"encoding/base64"
	"encoding/json"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

// RegistryKey is the key of a registry-login Secret.
type RegistryKey string

// DockerConfig is the one key of a registry-login Secret.
const DockerConfig RegistryKey = ".dockerconfigjson"

// RegistryLogin is a login to an image registry. Every field is required.
type RegistryLogin struct {
	// Server is the registry's host, as it appears in image names.
	Server   pulumi.StringInput
	Username pulumi.StringInput
	// Password is a password or an access token.
	Password pulumi.StringInput
}

// NewRegistry describes a Secret that pods pull images with.
func NewRegistry(name string, login RegistryLogin) *Builder[RegistryKey] {
	var problems problem.List
	fields := pulumi.StringArray{login.Server, login.Username, login.Password}
	for i, field := range []string{"Server", "Username", "Password"} {
		if text, plain := outputs.Plain(fields[i]); outputs.IsNil(fields[i]) || plain && text == "" {
			problems.Addf("NewRegistry", "%s is missing; set it", field)
			fields[i] = pulumi.String("")
		}
	}
	b := New(name, map[RegistryKey]pulumi.StringInput{
		DockerConfig: fields.ToStringArrayOutput().ApplyT(dockerConfig).(pulumi.StringOutput),
	})
	d := b.model()
	d.secretType = corev1.SecretTypeDockerConfigJson
	d.Problems = problems
	d.masked = []pulumi.StringOutput{fields[2].ToStringOutput()}
	return b
}

func dockerConfig(login []string) (string, error) {
	server, username, password := login[0], login[1], login[2]
	config, err := json.Marshal(map[string]map[string]map[string]string{"auths": {server: {
		"username": username,
		"password": password,
		"auth":     base64.StdEncoding.EncodeToString([]byte(username + ":" + password)),
	}}})
	return string(config), err
}
