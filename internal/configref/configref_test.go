package configref

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNamingFollowsTheMostSpecificRule(t *testing.T) {
	const secret = "kubernetes:core/v1:Secret"
	for setting, want := range map[string]Naming{
		`{}`:                              RandomNames,
		`{"mode": "verbatim"}`:            FixedNames,
		`{"mode": "disabled"}`:            NoNames,
		`{"pattern": "${name}-${stack}"}`: FixedNames,
		`{"pattern": "${name}${hex(4)}"}`: RandomNames,
		`{"mode": "verbatim", "providers": {"aws": {"mode": "default"}}}`:                                           FixedNames,
		`{"mode": "verbatim", "providers": {"kubernetes": {"mode": "default"}}}`:                                    RandomNames,
		`{"providers": {"kubernetes": {"mode": "disabled", "resources": {"` + secret + `": {"mode": "default"}}}}}`: RandomNames,
	} {
		ctx, err := pulumi.NewContext(t.Context(), pulumi.RunInfo{Config: map[string]string{"pulumi:autonaming": setting}})
		require.NoError(t, err)
		assert.Equal(t, want, NamingOf(ctx, secret), setting)
	}
}

func TestReferencesFindsEveryWayToNameOne(t *testing.T) {
	var spec any
	require.NoError(t, yaml.Unmarshal([]byte(`
tls: [{secretName: tls}]
imagePullSecrets: [{name: login}]
containers: [{name: app, env: [{name: A, valueFrom: {secretKeyRef: {name: key}}}, {name: B,
valueFrom: {configMapKeyRef: {name: key}}}], envFrom: [{secretRef: {name: all}}, {configMapRef: {name: all}}]}]
volumes: [{name: v, secret: {secretName: files}}, {name: w, projected: {sources: [{secret: {name: part}}, {configMap: {name: part}}]}}]
`), &spec))
	assert.ElementsMatch(t, []Version{
		{KindSecret, "tls"}, {KindSecret, "login"}, {KindSecret, "key"}, {KindSecret, "all"}, {KindSecret, "files"}, {KindSecret, "part"},
		{KindConfigMap, "key"}, {KindConfigMap, "all"}, {KindConfigMap, "part"},
	}, References(spec))
}
