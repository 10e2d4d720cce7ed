package rollout

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// awaitRouting makes a ready assessment unready until the Services route to the pods.
// It polls the endpoints and needs no watch, since they follow ready pods within moments.
func (w *wait) awaitRouting(ctx context.Context, routing *verdict.Routing, a *verdict.Assessment) error {
	if !a.Ready || len(routing.Services) == 0 || len(a.Pods) == 0 || w.subject.kind == string(KindJob) {
		routing.Reset()
		return nil
	}
	selector := fmt.Sprintf("%s in (%s)", discoveryv1.LabelServiceName, strings.Join(routing.Services, ","))
	request := cluster.Request{
		Resource: cluster.EndpointSlices.GVR(), Namespace: w.subject.namespace, Query: url.Values{"labelSelector": {selector}},
	}
	var list discoveryv1.EndpointSliceList
	err := w.conn.Do(ctx, request, &list)
	if err != nil && !cluster.Permanent(err) {
		return err
	}
	routing.Hold(a, list.Items, err == nil, w.conn.Now())
	return nil
}
