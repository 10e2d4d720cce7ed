package servicedeploy_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func TestOutputIsKeptFromAProviderThatWaits(t *testing.T) {
	bound := func(b *builder) {
		b.WithSecret("PW", secrets.Existing(pulumi.String("db"), "password").Key("password"))
	}
	inline := func(b *builder) { b.WithEnv("PW", pulumi.ToSecret(pulumi.String("x")).(pulumi.StringOutput)) }
	public := func(b *builder) { b.WithEnv("HOST", pulumi.String("db").ToStringOutput()) }
	for name, test := range map[string]struct {
		wait    servicedeploy.Wait
		reads   func(*builder)
		exposed bool
	}{
		"a Secret":          {servicedeploy.WaitByProvider, bound, true},
		"a secret output":   {servicedeploy.WaitByProvider, inline, true},
		"nothing secret":    {servicedeploy.WaitByProvider, public, false},
		"the gate waits":    {servicedeploy.WaitByGate, bound, false},
		"nothing waits too": {servicedeploy.WaitNever, bound, false},
	} {
		t.Run(name, func(t *testing.T) {
			api := service("api").WithWait(test.wait).With(test.reads)
			deployment := deploytest.Get[appsv1.Deployment](t, deploytest.Run(t, deploying(api), deploytest.RevealSecrets()), "api")
			assert.Equal(t, test.exposed,
				deployment.Spec.Template.Spec.Containers[0].TerminationMessagePolicy == corev1.TerminationMessageReadFile)
			assert.Equal(t, test.wait != servicedeploy.WaitByProvider, deployment.Annotations["pulumi.com/skipAwait"] == "true")

			stack := deploytest.Run(t, asJob(api), deploytest.RevealSecrets())
			assert.Equal(t, corev1.TerminationMessageFallbackToLogsOnError,
				deploytest.All[batchv1.Job](t, stack)[0].Spec.Template.Spec.Containers[0].TerminationMessagePolicy,
				"the Job would run again")
			if !test.exposed {
				assert.Empty(t, stack.Warnings())
				return
			}
			require.Len(t, stack.Warnings(), 1)
			assert.Contains(t, stack.Warnings()[0], "stores it unencrypted")
		})
	}
}
