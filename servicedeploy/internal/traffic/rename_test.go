package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
)

func TestAPortsNewNameIsBridged(t *testing.T) {
	const (
		service = `{metadata: {name: api, namespace: default}, spec: {selector: {app: api}, ipFamilies: [IPv4], ports: [%s]}}`
		pod     = `{metadata: {name: %s, labels: {app: api}}, spec: {containers: [{ports: [{name: %s, containerPort: 5000}]}]},
			status: {podIPs: [{ip: %s}, {ip: "fd00::1"}], conditions: [{type: Ready, status: %q, lastTransitionTime: "1999-01-01T00:00:00Z"}]}}`
		slice = `{metadata: {name: api-a, labels: {kubernetes.io/service-name: api}}, ports: [{name: %s}]}`
	)
	rename := func(t *testing.T, r *sessiontest.Rig, from, to string) steps.Write {
		r.Store("services", fmt.Sprintf(service, from))
		r.Store("pods", fmt.Sprintf(pod, "new", "http", "10.0.0.1", "True"))
		r.Store("pods", fmt.Sprintf(pod, "starting", "http", "10.0.0.2", "False"))
		r.Store("pods", fmt.Sprintf(pod, "old", "web", "10.0.0.3", "True"))
		// The controller has not listed the new pod yet.
		r.Store("endpointslices", fmt.Sprintf(slice, "web"))
		w := steps.Write{SentBefore: r.Tree(fmt.Sprintf(service, from)), Sent: r.Tree(fmt.Sprintf(service, to))}
		require.NoError(t, steps.Run(t.Context(), r.Session, w, RenamePorts.BeforeWrite...))
		return w
	}
	bridged := func(t *testing.T, r *sessiontest.Rig) (all []string) {
		bridges, err := cluster.EndpointSlices.In(r.Cluster, "default").
			List(t.Context(), map[string]string{"endpointslice.kubernetes.io/managed-by": stored.Library})
		require.NoError(t, err)
		for _, bridge := range bridges {
			for _, port := range bridge.Ports {
				all = append(all, fmt.Sprint(*port.Name, " ", bridge.Endpoints[0].Addresses[0], ":", *port.Port))
			}
		}
		return all
	}

	sessiontest.With(t, "until a slow controller has caught up", func(t *testing.T, r *sessiontest.Rig) {
		w := rename(t, r, `{name: web, port: 80, targetPort: web}`, `{name: http, port: 80, targetPort: http}`)
		removed := make(chan error)
		go func() { removed <- steps.Run(t.Context(), r.Session, w, RenamePorts.AfterWrite...) }()
		time.Sleep(bridgePatience / 2)
		assert.Equal(t, []string{"http 10.0.0.1:5000"}, bridged(t, r))

		r.Store("endpointslices", fmt.Sprintf(slice, "http"))
		caughtUp := time.Now()
		require.NoError(t, <-removed)
		assert.Less(t, time.Since(caughtUp), time.Second, "on the fake clock")
		assert.Empty(t, bridged(t, r))
		assert.Empty(t, r.Lines)
	})
	sessiontest.With(t, "to every ready pod if the target is a number", func(t *testing.T, r *sessiontest.Rig) {
		rename(t, r, `{name: web, port: 80, targetPort: 5000}`, `{name: http, port: 80, targetPort: 5000}`)
		assert.ElementsMatch(t, []string{"http 10.0.0.1:5000", "http 10.0.0.3:5000"}, bridged(t, r))
	})
	sessiontest.With(t, "unless another port still has it", func(t *testing.T, r *sessiontest.Rig) {
		rename(t, r, `{name: web, port: 80}, {name: http, port: 81}`, `{name: http, port: 80}, {name: admin, port: 81}`)
		assert.ElementsMatch(t, []string{"admin 10.0.0.1:81", "admin 10.0.0.3:81"}, bridged(t, r))
	})
}
