//go:build e2e

package group_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/check"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/stack"
)

// shop is a migration, then an API and a CronJob, and then a web server.
type shop struct {
	Namespace, Tag, Password string
	Port                     int
	Crashes, NoRollback      bool
}

func TestMain(m *testing.M) { stack.Main(m, shop.program) }

func (v shop) program() pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		group := servicedeploy.NewGroup("shop")
		if !v.NoRollback {
			group.WithRollback()
		}
		password := pulumi.ToSecret(pulumi.String(v.Password)).(pulumi.StringOutput)
		rules := []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}, ResourceNames: []string{v.Tag}},
		}
		migrate := group.AddJob(migration(v.Namespace, v.Tag))
		api := group.Add(server(v.Namespace, "api", v.Tag, "api "+v.Tag).WithPort(v.Port).WithEnv("PASSWORD", password).
			WithDrainDelay(3 * time.Second).WithIdentity(servicedeploy.Identity{Rules: rules}).After(migrate))
		report := group.AddCronJob(server(v.Namespace, "report", v.Tag, "").After(migrate), servicedeploy.Schedule{Cron: "0 3 1 1 *"})
		web := group.Add(server(v.Namespace, "web", v.Tag, "web "+v.Tag).WithEnv("PASSWORD", password).After(api, report))
		if v.Crashes {
			web.WithCommand("sh", "-c", `echo "</pre> <b>no</b> database for $PASSWORD"; exit 3`)
		}
		return errorOf(group.Deploy(ctx))
	}
}

// requireRuns requires the API, the web server and the CronJob to have that version.
func (v shop) requireRuns(t *testing.T, s *stack.Stack) {
	t.Helper()
	requireAnswer(t, s, "api", "/env/PASSWORD", v.Password)
	requireAnswer(t, s, "web", "/", "web "+v.Tag)
	cron := kube.Get[batchv1.CronJob](t, s.Namespace, "cronjobs", "report")
	require.EqualValues(t, image(v.Tag), cron.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Image)
	require.Equal(t, []string{v.Tag}, kube.Get[rbacv1.Role](t, s.Namespace, "roles", "api").Rules[0].ResourceNames)
}

func TestAGroupGoesBackAsAWhole(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.InOwnProcess())
	files := t.TempDir()
	s.Auto.Workspace().SetEnvVar("SERVICEDEPLOY_REPORT_JSON", filepath.Join(files, "report.json"))
	s.Auto.Workspace().SetEnvVar("SERVICEDEPLOY_REPORT_MARKDOWN", filepath.Join(files, "report.md"))
	first := shop{Namespace: s.Namespace, Tag: "1", Password: s.Secret("first-password"), Port: 3000}
	s.SetInput(first)
	require.Contains(t, s.Up(nil).Text, `Group "shop" is released`)

	second := shop{Namespace: s.Namespace, Tag: "2", Password: s.Secret("second-password"), Port: 3000, Crashes: true}
	s.SetInput(second)
	stop := kube.SendTraffic(t, kube.URL(t, s.Namespace, "api"))
	text, err := s.CLI("up", "--yes") // The plain display, which repeats the first line of each message.
	require.Error(t, err)
	require.Empty(t, stop().Failures)
	assert.Equal(t, 1, strings.Count(text, "the container keeps exiting"), text)
	assert.Regexp(t, `api +Deployment +\S+app:1 +\S+app:2 +rolled back: another member failed +\d`, text)
	assert.Regexp(t, `web +Deployment +\S+app:1 +\S+app:2 +rolled back: CrashLoopBackOff in web +\d`, text)
	assert.Contains(t, text, "Every service has the release that it had before this update. These Jobs ran, and are not undone: migrate.")
	assert.NotContains(t, text, "resource monitor shut down")
	first.requireRuns(t, s)

	var report struct {
		Failed bool
		Items  []struct{ Name, Verdict, Error string }
	}
	read := func(name string) []byte {
		contents, err := os.ReadFile(filepath.Join(files, name))
		require.NoError(t, err)
		require.NotContains(t, string(contents), second.Password)
		return contents
	}
	require.NoError(t, json.Unmarshal(read("report.json"), &report))
	verdicts := map[string]string{}
	for _, item := range report.Items {
		verdicts[item.Name] = item.Verdict
		assert.Equal(t, item.Name == "web", strings.Contains(item.Error, "<b>no</b> database for [secret]"), item.Error)
	}
	assert.True(t, report.Failed)
	assert.Equal(t, map[string]string{"migrate": "ran", "api": "rolled back", "report": "rolled back", "web": "rolled back"}, verdicts)
	assert.Contains(t, string(read("report.md")), "&lt;/pre&gt; &lt;b&gt;no&lt;/b&gt;")

	// Pulumi has nothing new to write for the members before the last.
	ran := migrations(t, s)
	second.Crashes = false
	s.SetInput(second)
	s.Up(nil)
	second.requireRuns(t, s)
	require.Subset(t, ran, migrations(t, s))
	s.RequireSettled()
}

func TestTheUpdateAfterAKilledRollbackEndsAtTheProgram(t *testing.T) {
	t.Parallel()
	s := stack.New(t, stack.InOwnProcess())
	first := shop{Namespace: s.Namespace, Tag: "1", Password: s.Secret("first-password"), Port: 3000}
	s.SetInput(first)
	s.Up(nil)

	second := shop{Namespace: s.Namespace, Tag: "2", Password: first.Password, Port: 4000, Crashes: true}
	s.SetInput(second)
	moved := false
	s.KillWhen(func() bool {
		runs := kube.Get[appsv1.Deployment](t, s.Namespace, "deployments", "api").Spec.Template.Spec.Containers[0].Image
		moved = moved || runs == string(image("2"))
		return moved && runs != string(image("2"))
	})
	s.SetInput(first)
	s.Up(nil)
	first.requireRuns(t, s)
	ports := kube.Get[corev1.Service](t, s.Namespace, "services", "api").Spec.Ports
	require.Len(t, ports, 1)
	require.EqualValues(t, 3000, ports[0].Port)
	s.RequireSettled()
}

func TestAGroupWithoutARollbackSaysThatVersionsAreMixed(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	broken := shop{Namespace: s.Namespace, Tag: "1", Password: s.Secret("password"), Port: 3000, Crashes: true, NoRollback: true}
	text := s.Fail(broken.program()).Text
	assert.Regexp(t, `api +Deployment +- +\S+app:1 +passed`, text)
	assert.Regexp(t, `web +Deployment +- +\S+app:1 +failed: CrashLoopBackOff in web`, text)
	assert.Contains(t, text, "Versions may be mixed: this update has changed api, report, web.")
}

func TestAMonopodIsCheckedAndRolledBackAsOne(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	program := func(api, web string) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			group := servicedeploy.NewGroup("shop").AsMonopod(true).WithRollback()
			group.Add(server(s.Namespace, "api", "1", api).WithChecks(check.HTTP("/").Contains("api")))
			group.Add(server(s.Namespace, "web", "1", web).WithChecks(check.HTTP("/").Contains("web")))
			return errorOf(group.Deploy(ctx))
		}
	}
	s.Up(program("api 1", "web 1"))
	require.Regexp(t, `shop +Deployment .* rolled back: check GET / failed`, s.Fail(program("api 2", "wrong")).Text)
	requireAnswer(t, s, "api", "/", "api 1")
	requireAnswer(t, s, "web", "/", "web 1")
}

func TestAFailedReleaseCanBeRefusedUntilItChanges(t *testing.T) {
	t.Parallel()
	s := stack.New(t)
	s.Configure("servicedeploy:refuseRepeats", "true")
	program := func(version string, crashes bool) pulumi.RunFunc {
		return func(ctx *pulumi.Context) error {
			group := servicedeploy.NewGroup("shop").WithRollback()
			web := group.Add(server(s.Namespace, "web", "1", version).After(group.Add(server(s.Namespace, "api", "1", version))))
			if crashes {
				web.WithCommand("/bin/app", "exit", "3")
			}
			return errorOf(group.Deploy(ctx))
		}
	}
	generations := func() (all []int64) {
		for _, deployment := range kube.List[appsv1.Deployment](t, s.Namespace, "deployments") {
			all = append(all, deployment.Generation)
		}
		return all
	}
	s.Up(program("1", false))
	s.Fail(program("2", true))
	before := generations()
	require.Contains(t, s.Fail(program("2", true)).Text, "has failed before (CrashLoopBackOff in web)")
	require.Equal(t, before, generations())
	s.Up(program("2", false))
	requireAnswer(t, s, "api", "/", "2")
}
