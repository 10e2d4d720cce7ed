package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/safety"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// weights is how a canary gets its share through routes. Its pods then stay outside the workload's Services.
type weights struct {
	// routes are as Pulumi wrote them, but for the generation, which is that of the latest weights. Without any, shares are
	// ratios of pods.
	routes []route
	// services are those that the canary needs a twin of, and twins has the names of those by the names of these.
	services []corev1.Service
	twins    map[string]string
	// serving is the most pods that the workload has had, which is what all requests need.
	serving int
	// percent and header are in force.
	percent int
	header  string
}

func (w weights) inUse() bool { return len(w.routes) > 0 }

// callers says whom a share is of.
func (w weights) callers() string {
	var names []string
	for _, each := range w.routes {
		names = append(names, each.Name)
	}
	return "the requests through the HTTPRoute " + strings.Join(names, " and ")
}

// findWeights returns the routes that can give a canary with these labels a share, or else says why there is none.
func findWeights(ctx context.Context, s session.Session, live *workload.Workload, pod labels.Set) (w weights, obstacle string, _ error) {
	routes, routesErr := Routes{s, live}.list(ctx)
	if cluster.Denied(routesErr) {
		return w, fmt.Sprint("its routes cannot be read: ", routesErr), nil
	}
	services, servicesErr := live.Services(ctx, s, live.Spec.Template.Labels)
	if err := errors.Join(routesErr, servicesErr); err != nil {
		return w, "", err
	}
	unknown := func(each rule) bool {
		return !slices.ContainsFunc(services, func(service corev1.Service) bool { return service.Name == each.Backends[0].Name })
	}
	backends := map[string]bool{}
	obstacle = "no gateway or mesh has accepted an HTTPRoute of this service yet; deploy the route first, and see its status"
	for _, each := range routes {
		if rules := each.rules(); len(rules) == 0 || slices.ContainsFunc(rules, unknown) {
			obstacle = "the HTTPRoute " + each.Name + " has a rule that WithHTTPRoute does not make, such as a filter or a second backend"
		} else if len(each.attachedTo()) > 0 {
			w.routes = append(w.routes, each)
			for _, one := range rules {
				backends[one.Backends[0].Name] = true
			}
		}
	}
	if !w.inUse() {
		return w, obstacle, nil
	}
	// A ServiceMonitor finds pods only through a Service.
	w.services = slices.DeleteFunc(services, func(service corev1.Service) bool {
		return !backends[service.Name] && service.Labels[stored.MetricsLabel] == ""
	})
	// The canary lacks the workload's selector, so a policy that goes by that would turn its requests away, or not cover it.
	around := surroundings{selector: live.Spec.Selector.MatchLabels, canary: pod}
	found, err := policies.In(s.Cluster, live.Namespace).List(ctx, nil)
	if cluster.Denied(err) {
		return weights{}, fmt.Sprintf("a NetworkPolicy may need the label %s, and those cannot be read: %v", around.selector, err), nil
	}
	for _, policy := range found {
		if slices.ContainsFunc(podSelectors(policy.Spec), around.tellsApart) {
			return weights{}, fmt.Sprintf("the NetworkPolicy %s needs the label %s, which would put the canary in the Service; "+
				"let it select by member.servicedeploy/<name>", policy.Name, around.selector), nil
		}
	}
	return w, "", err
}

const needsRoute = "a step with a Header or with 100 percent needs a route, and "

// chooseWeights decides, before anything is made, whether the steps go by routes.
func (c *Canary) chooseWeights(ctx context.Context, steps []safety.Step) (err error) {
	if !c.Asked.Routed || !slices.ContainsFunc(steps, safety.Step.TakesRequests) {
		return nil
	}
	var obstacle string
	switch c.weights, obstacle, err = findWeights(ctx, c.Session, c.Live, c.next.Spec.Template.Labels); {
	case err != nil:
		return err
	case obstacle == "":
		c.most = unbounded
	case slices.ContainsFunc(steps, safety.Step.NeedsRoute):
		return &cluster.InfrastructureError{Err: errors.New(needsRoute + obstacle)}
	default:
		c.Warn("The canary's shares are ratios of pods, because " + obstacle + ".")
	}
	return nil
}

// takeWeight gives the canary the pods of a step, and then its requests.
func (c *Canary) takeWeight(ctx context.Context, step safety.Step) error {
	serving, err := c.Live.Serving(ctx, c.Session)
	c.weights.serving = max(c.weights.serving, len(serving), 1)
	if err == nil && c.weights.twins == nil {
		err = errors.Join(c.makeTwins(ctx), c.keepScale(ctx))
	}
	if err == nil {
		err = c.change(ctx, session.Tree{"replicas": min(podsFor(c.weights.serving, step.Percent), c.most)})
	}
	if err == nil {
		err = c.awaitPods(ctx, 0)
	}
	if err == nil {
		err = c.weigh(ctx, step, c.count())
	}
	if err != nil {
		return err
	}
	if c.weights.percent < step.Percent {
		c.Warn(fmt.Sprintf("The canary's pods are too few for the %d%% that the step asks for.", step.Percent))
	}
	line := fmt.Sprintf("The canary gets %d%% of %s", c.weights.percent, c.weights.callers())
	if name, _, has := strings.Cut(step.Header, ":"); has {
		line += ", and those with the header " + name
	}
	c.Info(line + lasting(step) + ". Other callers reach only the old release.")
	return nil
}

// makeTwins gives the canary Services of its own, which go when its Deployment does.
func (c *Canary) makeTwins(ctx context.Context) error {
	c.weights.twins, c.joined = map[string]string{}, true
	selector := c.Workload.Spec.Selector.MatchLabels
	for _, service := range c.weights.services {
		twin := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				GenerateName: service.Name + stored.CanarySuffix + "-", Labels: labels.Merge(c.Metadata.Labels, selector),
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: c.Live.Kind, Name: c.Workload.Name, UID: c.Workload.UID}},
			},
			Spec: corev1.ServiceSpec{Selector: selector, IPFamilyPolicy: service.Spec.IPFamilyPolicy, IPFamilies: service.Spec.IPFamilies},
		}
		if job := service.Labels[stored.MetricsLabel]; job != "" {
			twin.Labels[stored.MetricsLabel] = job
		}
		if service.Spec.ClusterIP == corev1.ClusterIPNone {
			twin.Spec.ClusterIP = corev1.ClusterIPNone
		}
		for _, port := range service.Spec.Ports {
			port.NodePort = 0
			twin.Spec.Ports = append(twin.Spec.Ports, port)
		}
		// Not cut short, or the sweep could come before the object.
		made, err := cluster.Services.In(c.Cluster, c.Live.Namespace).Create(context.WithoutCancel(ctx), twin, stored.ReleaseManager)
		if err != nil {
			return err
		}
		c.weights.twins[service.Name] = made.Name
	}
	return nil
}

// keepScale keeps an autoscaler from removing the pods that the canary relieves.
func (c *Canary) keepScale(ctx context.Context) error {
	var own surroundings
	err := c.Precaution(ctx, "look for an autoscaler", func() error {
		scalers, err := scalersOf(ctx, c.Session, c.Live)
		for _, scaler := range scalers {
			if session.LastWrite(&scaler).IsZero() {
				c.Warn(fmt.Sprintf("The autoscaler %s is not Pulumi's, and may remove the pods that the canary relieves.", scaler.Name))
			} else {
				own.scalers = append(own.scalers, scaler)
			}
		}
		return err
	})
	return cmp.Or(err, c.amend(ctx, own))
}

// weigh sends the canary as much of a step's share as that many ready pods can take, and waits until it is in force.
func (c *Canary) weigh(ctx context.Context, step safety.Step, ready int) error {
	w := &c.weights
	percent, header := min(step.Percent, shareFor(w.serving, ready)), step.Header
	if ready == 0 {
		header = ""
	}
	if w.twins == nil || percent == w.percent && header == w.header {
		return nil
	} else if percent > w.percent || header != w.header && header != "" { // Taking requests away must not wait.
		if err := c.awaitEndpoints(ctx, ready); err != nil {
			return err
		}
	}
	for i, each := range w.routes {
		tree, err := session.Amend(ctx, c.Session, each.object(), session.Fields{rulesPath: split(each.rules(), w.twins, percent, header)})
		if err != nil {
			return err
		}
		written, _ := session.Decode[session.Object](tree) // Amend has decoded it too.
		w.routes[i].Generation = written.Generation
	}
	w.percent, w.header = percent, header
	found, err := Routes{c.Session, c.Live}.await(ctx, w.routes)
	if err = cmp.Or(found.failure(), err); err != nil {
		return err
	}
	return session.Sleep(ctx, gatewayLag)
}

// confirmWeights keeps a step from passing while no request reaches the canary. A refusal can come late, from a mesh that
// gives no generation.
func (c *Canary) confirmWeights(ctx context.Context) error {
	if c.weights.twins == nil {
		return nil
	}
	found, _ := Routes{c.Session, c.Live}.look(ctx, c.weights.routes) // The hold itself notices an API server that stays away.
	return found.failure()
}

// awaitEndpoints comes before a route leads to a twin, since a gateway answers with an error for a Service that has no pod.
func (c *Canary) awaitEndpoints(ctx context.Context, pods int) error {
	for _, twin := range c.weights.twins {
		err := wait.PollUntilContextTimeout(ctx, session.PollInterval, time.Minute, true, func(context.Context) (bool, error) {
			listed, err := cluster.EndpointSlices.In(c.Cluster, c.Live.Namespace).List(ctx, labels.Set{discoveryv1.LabelServiceName: twin})
			if cluster.Denied(err) {
				return true, session.Sleep(ctx, session.ProxyLag)
			}
			ready := 0
			for _, slice := range listed {
				for _, endpoint := range slice.Endpoints {
					if ptr.Deref(endpoint.Conditions.Ready, true) {
						ready++
					}
				}
			}
			return ready >= pods, err
		})
		if err != nil && ctx.Err() == nil && wait.Interrupted(err) {
			return &cluster.InfrastructureError{Err: fmt.Errorf("the Service %s does not list the canary's ready pods after a minute", twin)}
		} else if err != nil {
			return err
		}
	}
	return nil
}
