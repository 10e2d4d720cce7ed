package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func invoke(t *testing.T, program, arguments string) (code int, stdout, stderr string) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var out, errOut strings.Builder
	code = run(t.Context(), append([]string{program}, strings.Split(arguments, " ")...), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestMistakesNameTheirFix(t *testing.T) {
	for arguments, want := range map[string]string{
		"wait":                                     "name the objects",
		"wait api":                                 "as in deployment/api",
		"wait deploy/api -l a=b":                   "pass one of the two",
		"suspend -l a=(":                           "the selector is malformed",
		"wait deploy/api --for ready":              "like condition=Ready",
		"wait deploy/api --timeout 0":              "must be above zero",
		"wait deploy/api -o yaml":                  "the only format is json",
		"resume deploy/api --bogus":                "see 'servicedeploy resume --help'",
		"resume deploy/api":                        "pass --kubeconfig",
		"drift":                                    `"stack" not set`,
		"drift -s a --policy fix":                  "observe",
		"drift -s a --period 0s":                   "not positive",
		"drift -s a --period 1m --schedule @daily": "keep one",
		"drift -s a apply":                         `unknown command "apply"`,
		"drift -s a --period 1m -o json":           "is for a single check",
		"drift -s a --time-zone Europe/Paris":      "without a schedule",
	} {
		code, _, stderr := invoke(t, "servicedeploy", arguments)
		assert.Equal(t, exitError, code, arguments)
		assert.Contains(t, stderr, want, arguments)
	}
}

func TestObjectsAreNamedAsInKubectl(t *testing.T) {
	for _, c := range []struct {
		args, selector string
		want           []query
	}{
		{"deploy/a sts/b", "", []query{{"deploy", "a"}, {"sts", "b"}}},
		{"deploy a b", "", []query{{"deploy", "a"}, {"deploy", "b"}}},
		{"deploy,ds", "a=b", []query{{"deploy", ""}, {"ds", ""}}},
		{"", "a=b", []query{{"default", ""}}},
	} {
		got, err := parseQueries(strings.Fields(c.args), c.selector, []string{"default"})
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}

func TestKubectlsFlagsChooseTheClusterAndTheUser(t *testing.T) {
	s := clustertest.New(t)
	s.Intercept(clustertest.Refuse(http.StatusForbidden, ""))
	api := httptest.NewServer(s)
	defer api.Close()
	code, _, _ := invoke(t, "servicedeploy", "wait deploy/api --as alice --server "+api.URL)
	assert.Equal(t, exitError, code)
	require.NotEmpty(t, s.Requests())
	assert.Equal(t, "alice", s.Requests()[0].Header.Get("Impersonate-User"))
}

func TestAFailingAPIServerIsRetriedAndThenHasItsOwnExitCode(t *testing.T) {
	s := clustertest.New(t)
	s.Intercept(clustertest.Refuse(http.StatusInternalServerError, ""))
	api := httptest.NewServer(s)
	defer api.Close()
	code, _, stderr := invoke(t, "servicedeploy", "wait deploy/api --server "+api.URL)
	assert.Equal(t, exitTrouble, code)
	assert.Contains(t, stderr, "InfrastructureError: ")
	assert.GreaterOrEqual(t, len(s.Requests()), lookUps)
}

func TestSuspendRetriesItsLookAtTheWorkload(t *testing.T) {
	discovery := map[string]string{
		"/api":          `{"versions": []}`,
		"/apis":         `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
		"/apis/apps/v1": `{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`,
	}
	s := clustertest.New(t)
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Type", "application/json")
		if discovery[r.URL.Path] == "" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, discovery[r.URL.Path])
		return true
	})
	api := httptest.NewServer(s)
	defer api.Close()
	code, _, stderr := invoke(t, "servicedeploy", "suspend deployments/api --server "+api.URL)
	assert.Equal(t, exitTrouble, code, stderr)
	assert.Len(t, slices.DeleteFunc(s.Requests(), func(r clustertest.Request) bool { return r.Name != "api" }), lookUps)
}

func TestDriftAsJSON(t *testing.T) {
	var out strings.Builder
	report := drift.Report{Differences: []drift.Difference{{URN: "a", Kind: drift.Changed, Fields: []string{"spec"}, Held: "why"}}}
	require.NoError(t, (&driftCommand{output: "json"}).print(&out, report))
	assert.JSONEq(t, `{"inSync": false, "repaired": [],
		"differences": [{"urn": "a", "kind": "changed", "fields": ["spec"], "held": "why"}]}`, out.String())
}

func TestItIsAKubectlPlugin(t *testing.T) {
	_, help, _ := invoke(t, "/bin/kubectl-servicedeploy", "wait --help")
	assert.Contains(t, help, "kubectl servicedeploy wait")
	_, choices, _ := invoke(t, "/bin/kubectl_complete-servicedeploy", "suspend ")
	assert.Contains(t, choices, "cronjob/\ndeployment/\nstatefulset/\n")
}

func TestTheGravestFailureDecidesTheExitCode(t *testing.T) {
	report := func(reason rollout.Reason) error { return &rollout.Error{Problem: rollout.Problem{Reason: reason}} }
	crash := report(rollout.ReasonCrashLoop)
	assert.Equal(t, exitFailed, exitCode(t.Context(), failures{context.DeadlineExceeded, crash}))
	assert.Equal(t, exitError, exitCode(t.Context(), failures{crash, report(rollout.ReasonAccessDenied)}))
	assert.Equal(t, exitTrouble, exitCode(t.Context(), &rollout.InfrastructureError{Err: context.DeadlineExceeded}))
	assert.Equal(t, exitLocked, exitCode(t.Context(), syncer.ErrPostponed))
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	assert.Equal(t, exitInterrupted, exitCode(interrupted, crash))
}

func TestOnlyATerminalGetsAChangingLine(t *testing.T) {
	show := func(width int) string {
		var out strings.Builder
		d := newDisplay(&out)
		d.width = width
		d.progress("a", "0 of 1")
		d.progress("b", "waiting for long")
		d.end("a", "ready")
		return strings.ReplaceAll(out.String(), "\r\x1b[K", "<")
	}
	assert.Equal(t, "a: 0 of 1\nb: waiting for long\na: ready\n", show(0))
	assert.Equal(t, "<a: 0 of 1<a: 0 of 1 | b: <a: ready\nb: waiting for ", show(16))
}
