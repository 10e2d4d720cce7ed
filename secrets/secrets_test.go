package secrets_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

const password = pulumi.String("hunter2")

func deploying[K ~string](b *secrets.Builder[K], opts ...pulumi.ResourceOption) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		_, err := b.Deploy(ctx, opts...)
		return err
	}
}

func db() *secrets.Builder[string] { return secrets.New("db", pulumi.StringMap{"password": password}) }

func envFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), ".env")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestEveryValueBecomesAPulumiSecret(t *testing.T) {
	program := deploying(secrets.New("db", pulumi.StringMap{
		"plain": password, "output": password.ToStringOutput(), "binary": pulumi.String("\x00\xff"), "empty": pulumi.String(""),
	}).InNamespace(pulumi.String("prod")))

	shown := deploytest.Run(t, program).YAML()
	assert.Equal(t, 4, strings.Count(shown, deploytest.Masked))
	assert.NotContains(t, shown, "annotations")

	secret := deploytest.Get[corev1.Secret](t, deploytest.Run(t, program, deploytest.RevealSecrets()), "prod/db")
	assert.Equal(t, map[string][]byte{"plain": []byte(password), "output": []byte(password), "binary": {0, 0xff}, "empty": {}}, secret.Data)
	assert.Equal(t, corev1.SecretTypeOpaque, secret.Type)
	assert.Equal(t, "db-00000000", secret.Name, "only an auto-named Secret is made before the old one goes")
	assert.Equal(t, new(true), secret.Immutable)
}

func TestEmptySecretSendsNoData(t *testing.T) {
	assert.NotContains(t, deploytest.Run(t, deploying(secrets.New[string]("db", nil))).YAML(), "\ndata:")
}

func TestBuilderCopiesItsMapAndDeployTakesASnapshot(t *testing.T) {
	data := pulumi.StringMap{"a": password}
	builder := secrets.New("db", data).InNamespace(pulumi.String("first"))
	data["b"] = password
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		defer builder.InNamespace(pulumi.String("second"))
		return deploying(builder)(ctx)
	})
	assert.Len(t, deploytest.Get[corev1.Secret](t, stack, "first/db").Data, 1)
}

func TestRegistryLogin(t *testing.T) {
	stack := deploytest.Run(t, deploying(secrets.NewRegistry("pull", secrets.RegistryLogin{
		Server: pulumi.String("registry.example.com"), Username: pulumi.String("ci"), Password: pulumi.Sprintf(`a"b`),
	})), deploytest.RevealSecrets())
	secret := deploytest.Get[corev1.Secret](t, stack, "pull")
	assert.Equal(t, corev1.SecretTypeDockerConfigJson, secret.Type)
	assert.JSONEq(t, `{"auths": {"registry.example.com": {"username": "ci", "password": "a\"b", "auth": "Y2k6YSJi"}}}`,
		string(secret.Data[corev1.DockerConfigJsonKey]))
}

func TestEnvFileValuesArriveAsWritten(t *testing.T) {
	t.Setenv("USER", "deployer")
	path := envFile(t, "\ufeff# saved on Windows\r\nexport A=pa$$w#rd\r\n\r\nB=\"$USER\r\ntwo\"\r\n")
	stack := deploytest.Run(t, deploying(secrets.FromEnvFile("app", path)), deploytest.RevealSecrets())
	assert.Equal(t, map[string][]byte{"A": []byte("pa$$w#rd"), "B": []byte("$USER\ntwo")}, deploytest.Get[corev1.Secret](t, stack, "app").Data)
}

func TestAnEnvFileWarnsOfWhatIsNotExpanded(t *testing.T) {
	path := envFile(t, "2FA_HOST=auth\nURL=https://${2FA_HOST}\n")
	warnings := deploytest.Run(t, deploying(secrets.FromEnvFile("app", path))).Warnings()
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], `Secret "app": env file `+path+": line 2: ")
}

func TestExactlyOneMiBFits(t *testing.T) {
	stack := deploytest.Run(t, deploying(secrets.New("db", pulumi.StringMap{"a": pulumi.String(strings.Repeat("x", 1<<20))})))
	assert.Len(t, deploytest.All[corev1.Secret](t, stack), 1)
}

func TestMisuse(t *testing.T) {
	half := pulumi.String(strings.Repeat(string(password), 100_000))
	login := func(server, user, token pulumi.StringInput) pulumi.RunFunc {
		return deploying(secrets.NewRegistry("pull", secrets.RegistryLogin{Server: server, Username: user, Password: token}))
	}
	var failed *secrets.Secret[string]
	for name, c := range map[string]struct {
		program pulumi.RunFunc
		want    string
	}{
		"nil builder":      {deploying((*secrets.Builder[string])(nil).InNamespace(password)), `Secret "": New: "" is not a valid name`},
		"zero builder":     {deploying(&secrets.Builder[string]{}), `Secret "": New: "" is not a valid name`},
		"bad name":         {deploying(secrets.New[string]("DB", nil)), `"DB" is not a valid name`},
		"long name":        {deploying(secrets.New[string](strings.Repeat("a", 245), nil)), "shorten it to 244"},
		"bad key":          {deploying(secrets.New("db", pulumi.StringMap{"a/b": password})), `"a/b" is not a valid key`},
		"nil value":        {deploying(secrets.New("db", pulumi.StringMap{"a": nil})), `the value of "a" is nil`},
		"zero output":      {deploying(secrets.New("db", pulumi.StringMap{"a": pulumi.StringOutput{}})), `the value of "a" is nil`},
		"nil namespace":    {deploying(db().InNamespace(nil)), "InNamespace: the value is nil"},
		"empty namespace":  {deploying(db().InNamespace(pulumi.String(""))), `"" is not a valid namespace`},
		"nil context":      {func(*pulumi.Context) error { return deploying(db())(nil) }, "the context is nil"},
		"nil option":       {deploying(db(), nil), "an option is nil"},
		"nil parent":       {deploying(db(), pulumi.Parent(failed)), "the parent is nil"},
		"nil provider":     {deploying(db(), pulumi.Provider((*kubernetes.Provider)(nil))), "among the options is nil"},
		"nil dependency":   {deploying(db(), pulumi.DependsOn([]pulumi.Resource{failed})), "among the options is nil"},
		"nil dependencies": {deploying(db(), pulumi.DependsOn([]pulumi.Resource{nil, failed})), "among the options is nil"},
		"too big":          {deploying(secrets.New("db", pulumi.StringMap{"a": half, "b": half})), "1400000 bytes, over the limit of 1 MiB"},
		"too big an output": {
			deploying(secrets.New("db", pulumi.StringMap{"a": half, "b": half.ToStringOutput()})), `Secret "db": the values are 1400000 bytes`,
		},
		"missing env file":   {deploying(secrets.FromEnvFile("db", filepath.Join(t.TempDir(), "absent"))), "FromEnvFile: reading env file"},
		"bad env file line":  {deploying(secrets.FromEnvFile("db", envFile(t, "A=1\nB='hunter2\n"))), "line 2"},
		"TLS without a key":  {deploying(secrets.NewTLS("tls", password, nil)), `the value of "tls.key" is nil`},
		"TLS that is no PEM": {deploying(secrets.NewTLS("tls", password, password)), "not a matching pair"},
		"no server":          {login(nil, password, password), "Server is missing"},
		"empty username":     {login(password, pulumi.String(""), password), "Username is missing"},
		"zero password":      {login(password, password, pulumi.StringOutput{}), "Password is missing"},
		"two at once":        {deploying(secrets.New("DB", pulumi.StringMap{"a": nil})), "2 problems"},
	} {
		t.Run(name, func(t *testing.T) {
			stack, err := deploytest.Try(c.program)
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), password)
			assert.Empty(t, stack.Resources())
		})
	}
}

func TestASecretIsADependency(t *testing.T) {
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		first, err := secrets.New[string]("a", nil).Deploy(ctx)
		require.NoError(t, err)
		return deploying(db(), pulumi.DependsOn([]pulumi.Resource{first}))(ctx)
	})
	resources := stack.Resources()
	assert.Equal(t, []string{resources[0].URN}, resources[1].Dependencies)
}

func TestPrintingShowsNoValue(t *testing.T) {
	deploytest.Run(t, func(ctx *pulumi.Context) error {
		output := pulumi.ToSecret(password).(pulumi.StringOutput)
		require.True(t, pulumi.IsSecret(output)) // Waits, so that there is a value to leak.
		builder := secrets.New("db", pulumi.StringMap{"plain": password, "output": output})
		secret, err := builder.Deploy(ctx)
		require.NoError(t, err)
		require.True(t, pulumi.IsSecret(secret.Secret.Data))
		require.False(t, pulumi.IsSecret(secret.Name))
		container := podbuilder.NewContainer("app", pulumi.String("app")).WithEnv("A", output).WithSecret("B", secret.Key("plain"))
		pod := podbuilder.New("app").WithContainer(container)
		pod.Placeholder(output)

		for _, value := range []any{
			builder, *builder, struct{ hidden *secrets.Builder[string] }{builder}, secret.Key("plain"), container, pod,
			secrets.NewTLS("tls", password, password), secrets.FromEnvFile("env", envFile(t, "A=hunter2")),
			secrets.NewRegistry("pull", secrets.RegistryLogin{Server: password, Username: password, Password: output}),
		} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
				for _, form := range []string{string(password), hex.EncodeToString([]byte(password)),
					base64.StdEncoding.EncodeToString([]byte(password))} {
					assert.NotContains(t, fmt.Sprintf(verb, value), form, "%s of %T", verb, value)
				}
			}
		}
		return nil
	})
}

func TestPreviewWithAnUnknownValueStillKnowsTheKeys(t *testing.T) {
	stack, err := deploytest.Try(func(ctx *pulumi.Context) error {
		secret, err := secrets.New("db", pulumi.StringMap{"url": deploytest.Unknown(), "user": password}).Deploy(ctx)
		require.NoError(t, err)
		_, err = podbuilder.New("app").WithContainer(podbuilder.NewContainer("app", pulumi.String("app")).WithSecret("A", secret.Key("uri"))).
			Template()
		return err
	}, deploytest.Preview())
	assert.EqualError(t, err, `pod "app": WithSecret("A"): Secret "db" has no key "uri"; use one of its keys: [url, user]`)
	assert.Equal(t, corev1.SecretTypeOpaque, deploytest.Get[corev1.Secret](t, stack, "db").Type)
}
