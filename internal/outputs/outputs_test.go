package outputs

import (
	"testing"

	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

func output(text string) pulumi.StringOutput { return pulumi.String(text).ToStringOutput() }

func secret(text string) pulumi.StringOutput { return pulumi.ToSecret(text).(pulumi.StringOutput) }

func await(t *testing.T, input pulumi.StringInput) internals.UnsafeAwaitOutputResult {
	t.Helper()
	result, err := internals.UnsafeAwaitOutput(t.Context(), input.ToStringOutput())
	require.NoError(t, err)
	return result
}

func TestIsNil(t *testing.T) {
	for _, value := range []any{nil, (*pulumi.String)(nil), pulumi.StringOutput{}, &pulumi.StringOutput{}, (*pcorev1.Secret)(nil)} {
		assert.True(t, IsNil(value), "%T", value)
	}
	for _, value := range []any{pulumi.String(""), output(""), &pcorev1.Secret{}} {
		assert.False(t, IsNil(value), "%T", value)
	}
}

func TestTextRefusesWithoutQuoting(t *testing.T) {
	for name, input := range map[string]pulumi.StringInput{
		"nil": nil, "NUL": pulumi.String("hunter2\x00"), "not UTF-8": pulumi.String("hunter2\xff"),
	} {
		t.Run(name, func(t *testing.T) {
			var problems problem.List
			_, ok := new(Table).Text(&problems, "WithEnv", input)
			assert.False(t, ok)
			require.Len(t, problems, 1)
			assert.NotContains(t, problems[0], "hunter2")
		})
	}
}

func TestInputJoinsPlaceholdersAndStaysSecret(t *testing.T) {
	var table Table
	user := output("me")
	assert.Equal(t, table.Add(user), table.Add(user))

	text := table.Add(user) + ":" + table.Add(secret("$1"))
	assert.Equal(t, "<output>:<output>", Show(text))
	result := await(t, table.Input(text))
	assert.Equal(t, "me:$1", result.Value)
	assert.True(t, result.Secret)
}

func TestDigests(t *testing.T) {
	object := func(public, private string) (Table, any) {
		var table Table
		object := []string{table.Add(output(public)), table.Add(secret(private))}
		return table, object
	}
	whole := func(public, private string) internals.UnsafeAwaitOutputResult {
		table, object := object(public, private)
		return await(t, table.Digest(object))
	}
	open := func(public, private string) internals.UnsafeAwaitOutputResult {
		table, object := object(public, private)
		return await(t, table.PublicDigest(object))
	}
	assert.True(t, whole("a", "x").Secret)
	assert.Equal(t, whole("a", "x").Value, whole("a", "x").Value)
	assert.NotEqual(t, whole("a", "x").Value, whole("a", "y").Value)

	assert.False(t, open("a", "x").Secret)
	assert.Equal(t, open("a", "x").Value, open("a", "y").Value, "a secret could be guessed from the digest")
	assert.NotEqual(t, open("a", "x").Value, open("b", "x").Value)
}

func TestTreeHoldsOnlyWhatWasSet(t *testing.T) {
	assert.Equal(t, map[string]any{
		"name":            "app",
		"securityContext": map[string]any{"privileged": false},
		"livenessProbe":   map[string]any{"tcpSocket": map[string]any{"port": 80}},
	}, Tree(corev1.Container{
		Name: "app", Args: []string{},
		SecurityContext: &corev1.SecurityContext{Privileged: new(false)},
		LivenessProbe:   &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}},
	}))
	assert.Equal(t, "2M", Tree(resource.NewQuantity(2_000_000, resource.BinarySI)))
}

func TestDecodeReadsAResolvedOutput(t *testing.T) {
	var decoded corev1.Container
	require.NoError(t, Decode(pcorev1.Container{Name: "app", Ports: []pcorev1.ContainerPort{{ContainerPort: 80}}}, &decoded))
	assert.Equal(t, corev1.Container{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}, decoded)
}

func TestArgsRefuses(t *testing.T) {
	type future struct {
		Warp string `json:"warp"`
	}
	type retyped struct {
		HostNetwork string `json:"hostNetwork"`
	}
	for name, c := range map[string]struct {
		object any
		want   string
	}{
		"a foreign placeholder":     {corev1.PodSpec{Hostname: Slot("other")}, "call Placeholder on the builder that uses it"},
		"a placeholder as a key":    {corev1.PodSpec{NodeSelector: map[string]string{Slot("other"): "x"}}, "keys must be plain text"},
		"text that is not UTF-8":    {corev1.PodSpec{Hostname: "\xff"}, "not UTF-8"},
		"a field the SDK lacks":     {future{"x"}, "warp is a field that this version"},
		"a field with another type": {retyped{"x"}, "hostNetwork.(value) has another type"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Args[pcorev1.PodSpecArgs](NewConverter(), nil, c.object)
			assert.ErrorContains(t, err, c.want)
		})
	}
}
