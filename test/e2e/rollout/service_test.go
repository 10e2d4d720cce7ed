//go:build e2e

package rollout_test

import (
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

var newServices = flag.Int("new-services", 4, "how many services TestANewServiceAnswersItsFirstCall deploys")

func TestANewServiceAnswersItsFirstCall(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	// Several at a time, so that kube-proxy has to batch its changes.
	slots := make(chan struct{}, 4)
	for i := range *newServices {
		name := fmt.Sprint("web-", i)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slots <- struct{}{}
			defer func() { <-slots }()
			apply(t, namespace, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s},
		spec: {selector: {app: %[1]s}, ports: [{port: 3000}]}}`, name))
			defer kube.Kubectl(t, "-n", namespace, "delete", "service/"+name, "deployment/"+name, "--wait=false")
			address := kube.URL(t, namespace, name)
			target := release(t, namespace, rollout.KindDeployment, name, healthy)
			target.Services = []string{name}
			require.NoError(t, wait(t, target, rollout.Options{}))

			// Not kube.Call, which tries again.
			response, err := (&http.Client{Timeout: time.Minute}).Get(address + "/healthz")
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, http.StatusOK, response.StatusCode)
		})
	}
}

func TestAServiceWithTheWrongSelectorHoldsTheWait(t *testing.T) {
	t.Parallel()
	namespace := kube.Namespace(t)
	const service = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: %s}, ports: [{port: 3000}]}}`
	apply(t, namespace, fmt.Sprintf(service, "other"))
	target := deploy(t, namespace, healthy)
	target.Services = []string{"web"}
	config := kube.Config(t)
	waiting := start(func(opts rollout.Options) error { return rollout.Wait(t.Context(), config, target, opts) })
	waiting.shows(t, "NoEndpoints")
	apply(t, namespace, fmt.Sprintf(service, "web"))
	require.NoError(t, <-waiting.done)
}
