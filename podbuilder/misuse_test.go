package podbuilder_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

func TestOneMistakeIsOneProblem(t *testing.T) {
	db, config := secrets.Existing(text("db"), "url", "user"), configmaps.Existing[string](text("app"))
	live := func(probe podbuilder.Probe) *pod { return podOf(app().WithPort("http", 80).WithLivenessProbe(probe)) }
	sized := func(resources podbuilder.Resources) *pod { return podOf(app().WithResources(resources)) }
	tolerating := func(toleration corev1.Toleration) *pod { return podOf(app()).WithTolerations(toleration) }
	editing := func(edit func(*corev1.PodSpec)) *pod { return podOf(app()).EditPod(edit) }
	tcp, foreign := podbuilder.TCP(), podbuilder.New("other").Placeholder(pulumi.Sprintf("x"))
	const absent = "the Secret or ConfigMap is nil"

	for name, c := range map[string]struct {
		pod  *pod
		want string
	}{
		"bad pod name":        {podbuilder.New("App").WithContainer(container("App")), `New: "App" is not a valid name`},
		"no container":        {podbuilder.New("app"), "the pod has no main container"},
		"only a sidecar":      {podbuilder.New("app").WithSidecar(app()), "the pod has no main container"},
		"nil container":       {podOf(app()).WithSidecar((*podbuilder.Container)(nil).WithPort("http", 80)), "WithSidecar: the container is nil"},
		"bad container name":  {podOf(container("a_b")), `"a_b" is not a valid container name`},
		"same container name": {podOf(app()).WithInitContainer(app()), `two containers are named "app"`},
		"nil image":           {podOf(podbuilder.NewContainer("app", nil)), "NewContainer: image: the value is nil"},
		"bad image":           {podOf(podbuilder.NewContainer("app", text("App:1 "))), "is not an image name"},
		"bad pull policy":     {podOf(app().WithPullPolicy("always")), `"always" is not a pull policy`},
		"empty command":       {podOf(app().WithCommand("")), "the program's name is empty"},
		"nil argument":        {podOf(app().WithArgs(podbuilder.Literal(nil))), "WithArgs: the value is nil"},
		"nil namespace":       {podOf(app()).InNamespace(nil), "InNamespace: the value is nil"},

		"bad variable name":  {podOf(app().WithEnv("A=B", text("hunter2"))), `"A=B" is not a valid variable name`},
		"nil variable":       {podOf(app().WithEnvMap(pulumi.StringMap{"A": nil})), `WithEnvMap("A"): the value is nil`},
		"zero output":        {podOf(app().WithEnv("A", pulumi.StringOutput{})), `WithEnv("A"): the value is nil`},
		"NUL in a variable":  {podOf(app().WithEnv("A", text("hunter2\x00"))), "holds a NUL byte"},
		"huge variable":      {podOf(app().WithEnv("A", text(strings.Repeat("hunter2", 20_000)))), "over 128 KiB"},
		"circle":             {podOf(app().WithEnv("A", text("hunter2$(B)")).WithEnv("B", text("$(A)"))), "among A, B form a circle"},
		"the image's PATH":   {podOf(app().WithEnv("PATH", text("$(PATH):/x"))), "the image's own variables cannot be referred to"},
		"unknown field":      {podOf(app().WithFieldEnv("A", "spec.image")), "is not a field that a variable can hold"},
		"zero Ref":           {podOf(app().WithSecret("A", secrets.Ref{})), absent},
		"key of nil Secret":  {podOf(app().WithSecret("A", (*secrets.Secret[string])(nil).Key("a"))), absent},
		"key of zero Secret": {podOf(app().WithSecretFile("/a", new(secrets.Secret[string]).Key("a"))), absent},
		"nil External":       {podOf(app().WithSecretEnv((*secrets.External[string])(nil).InNamespace(nil))), absent},
		"zero External":      {podOf(app().WithConfigEnv(new(configmaps.External[string]).InNamespace(nil))), absent},
		"nil ConfigMap":      {podOf(app().WithConfig("A", (*configmaps.ConfigMap[string])(nil).Key("a"))), absent},
		"nil Source":         {podOf(app().WithConfigFiles("/a", nil)), absent},
		"nil pull secret":    {podOf(app()).WithImagePullSecret(nil), absent},
		"undeclared key":     {podOf(app().WithSecret("A", db.Key("uri"))), `has no key "uri"; use one of its keys: [url, user]`},
		"bad key":            {podOf(app().WithConfig("A", config.Key("a b"))), `"a b" is not a valid key`},
		"nil existing name":  {podOf(app().WithSecretEnv(secrets.Existing[string](nil))), "Existing: the value is nil"},
		"bad existing name":  {podOf(app().WithSecretEnv(secrets.Existing[string](text("DB")))), `"DB" is not a valid Secret name`},
		"other namespace": {
			podOf(app().WithConfigEnv(configmaps.Existing[string](text("app")).InNamespace(text("a")))).InNamespace(text("b")),
			`ConfigMap "app" is in namespace "a"`,
		},

		"port out of range": {podOf(app().WithPort("http", 65536)), "65536 is not a port"},
		"bad port name":     {podOf(app().WithPort("a-very-long-port-name", 80)), "is not a valid port name"},
		"same port":         {podOf(app().WithPort("a", 80)).WithNativeSidecar(container("b").WithPort("b", 80)), "are both 80"},
		"same port name":    {podOf(app().WithPort("a", 80)).WithSidecar(container("b").WithPort("a", 81)), "have the same name"},

		"zero probe":           {live(podbuilder.Probe{}), "the probe is empty"},
		"probe without a port": {podOf(app().WithReadinessProbe(tcp)), "no port to probe"},
		"bad probe port":       {live(tcp.OnPort(0)), "OnPort: 0 is not a port"},
		"relative probe path":  {live(podbuilder.HTTP("up")), `"up" is not a URL path`},
		"empty health check":   {podOf(app().WithHealthCheck("")), `WithHealthCheck: "" is not a URL path`},
		"empty exec":           {live(podbuilder.Exec()), "an Exec probe takes a command"},
		"bad header":           {live(podbuilder.HTTP("/").WithHeader("a b", "hunter2")), "is not a valid header name"},
		"TLS on TCP":           {live(tcp.WithTLS()), "HTTP probes only"},
		"service on TCP":       {live(tcp.ForService("a")), "GRPC probes only"},
		"period without unit":  {live(tcp.WithPeriod(10)), "10ns is not a whole number of seconds"},
		"zero timeout":         {live(tcp.WithTimeout(0)), "WithTimeout: 0s is not a whole number of seconds from 1"},
		"negative delay":       {live(tcp.WithDelay(-time.Second)), "WithDelay: -1s"},
		"zero failures":        {live(tcp.WithFailures(0)), "WithFailures: 0 is out of range"},
		"liveness successes":   {live(tcp.WithSuccesses(2)), "only a readiness probe"},
		"readiness grace":      {podOf(app().WithReadinessProbe(tcp.OnPort(80).WithGrace(time.Second))), "it has no grace"},
		"probe on init": {podOf(app()).WithInitContainer(container("b").WithStartupProbe(tcp.OnPort(80))),
			`container "b": WithInitContainer`},

		"512MB":               {sized(podbuilder.Resources{MemoryLimit: "512MB"}), `MemoryLimit "512MB" is not a quantity`},
		"512m of memory":      {sized(podbuilder.Resources{MemoryLimit: "512m"}), `write "512Mi"`},
		"memory with no unit": {sized(podbuilder.Resources{MemoryRequest: "512"}), "give it a unit"},
		"negative CPU":        {sized(podbuilder.Resources{CPURequest: "-1"}), "is not an amount of CPU"},
		"CPU in bytes":        {sized(podbuilder.Resources{CPULimit: "250Mi"}), "is not an amount of CPU"},
		"too fine a CPU":      {sized(podbuilder.Resources{CPULimit: "0.5m"}), "finer than a thousandth"},
		"request over limit":  {sized(podbuilder.Resources{CPURequest: "2", CPULimit: "1"}), "request 2 is above its limit 1"},

		"mount without volume": {podOf(app().WithMount("data", "/data")), `no volume is named "data"`},
		"relative mount":       {podOf(app().WithSecretFiles("etc", db)), `"etc" cannot be mounted at`},
		"mount at the root":    {podOf(app().WithSecretFiles("/", db)), `"/" cannot be mounted at`},
		"two in one directory": {podOf(app().WithSecretFiles("/etc/a", db).WithConfigFiles("/etc/a", config)),
			`two things are mounted at "/etc/a"`},
		"file in a directory": {podOf(app().WithSecretFile("/a/b", db.Key("url")).WithConfigFiles("/a/", config)),
			"which WithConfigFiles fills"},
		"mount below a file": {podOf(app().WithSecretFile("/a", db.Key("url")).WithConfigFiles("/a/b", config)), `is below the file "/a"`},
		"bad volume name":    {podOf(app()).WithVolume(podbuilder.EmptyDir("Data")), `"Data" is not a valid volume name`},
		"volume of nothing":  {podOf(app()).WithVolume(podbuilder.NewVolume("a", corev1.VolumeSource{})), "has 0 sources"},
		"nil claim":          {podOf(app()).WithVolume(podbuilder.Claim("a", nil)), "Claim: the value is nil"},

		"selector label":         {podOf(app()).WithLabels(pulumi.StringMap{"app": text("x")}), `the label "app" selects the pods`},
		"bad label value":        {podOf(app()).WithLabels(pulumi.StringMap{"a": text("b c")}), "is not a valid label value"},
		"bad annotation key":     {podOf(app()).WithPodAnnotations(pulumi.StringMap{"a b": text("")}), "is not a valid annotation key"},
		"bad node selector":      {podOf(app()).WithNodeSelector(map[string]string{"": "a"}), "is not a valid label key"},
		"empty service account":  {podOf(app()).WithServiceAccount(text("")), "the name is empty"},
		"negative grace":         {podOf(app()).WithTerminationGrace(-time.Second), "WithTerminationGrace: -1s"},
		"zero toleration":        {tolerating(corev1.Toleration{}), "needs the operator Exists"},
		"Exists with a value":    {tolerating(corev1.Toleration{Operator: "Exists", Value: "a"}), "takes no value"},
		"unknown effect":         {tolerating(corev1.Toleration{Key: "a", Effect: "Never"}), "is not an effect"},
		"seconds without effect": {tolerating(corev1.Toleration{Key: "a", TolerationSeconds: new(int64(1))}), "needs the effect NoExecute"},

		"nil pod edit":        {editing(nil), "EditPod: the function is nil"},
		"nil container edit":  {podOf(app().EditContainer(nil)), "EditContainer: the function is nil"},
		"foreign placeholder": {editing(func(spec *corev1.PodSpec) { spec.Hostname = foreign }), "call Placeholder on the builder that uses it"},
		"edit repeats a variable": {
			editing(func(spec *corev1.PodSpec) { spec.Containers[0].Env = []corev1.EnvVar{{Name: "A"}, {Name: "A"}} }), `"A" is set twice`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			template, err := c.pod.Template()
			require.ErrorContains(t, err, c.want)
			assert.Nil(t, template)
			assert.Regexp(t, `^pod "[aA]pp": [^\n]*$`, err.Error())
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestNilAndZeroBuildersReportInsteadOfPanicking(t *testing.T) {
	for name, p := range map[string]*pod{"nil": nil, "zero": {}} {
		t.Run(name, func(t *testing.T) {
			p.Placeholder(nil)
			p.WithContainer(new(podbuilder.Container).Clone()).WithVolume(podbuilder.Volume{}).WithLabels(nil).WithNodeSelector(nil)
			_, err := p.Clone().JobSpec()
			assert.ErrorContains(t, err, `New: "" is not a valid name`)
		})
	}
}

func TestFinalCallsListTheirOwnProblemsWithTheRest(t *testing.T) {
	p := podOf(app().WithPort("http", 0))
	_, err := p.DeploymentSpec(-1)
	assert.Regexp(t, `(?s)^2 problems.*WithPort.*DeploymentSpec: -1 is out of range`, err)
	_, err = p.CronJobSpec("every day", "")
	assert.Regexp(t, `(?s)^2 problems.*WithPort.*CronJobSpec: `, err)
}
