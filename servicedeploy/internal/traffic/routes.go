package traffic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

const (
	rulesPath = "/spec/rules"
	// gatewayPatience bounds the wait for a gateway to accept a change.
	gatewayPatience = 2 * time.Minute
	// gatewayLag is how long its proxies may go by the earlier rules after that. Traefik reloads at most every 2 s.
	gatewayLag = 3 * time.Second
)

// HTTPRoutes are those of the Gateway API.
var HTTPRoutes = cluster.Resource[route]{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"}

type route struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ParentRefs []parent
		Rules      json.RawMessage
	}
	Status struct {
		Parents []struct {
			ParentRef  parent
			Conditions []metav1.Condition
		}
	}
}

// parent is a Gateway, or a Service in a mesh. It has no group, since meshes spell that of a Service in two ways.
type parent struct{ Kind, Namespace, Name string }

// rule has the fields that WithHTTPRoute sets, and the defaults that the API server adds.
type rule struct {
	Matches  []match   `json:"matches"`
	Backends []backend `json:"backendRefs"`
}

type match struct {
	Path    map[string]string   `json:"path"`
	Headers []map[string]string `json:"headers,omitempty"`
}

type backend struct {
	Group  string `json:"group"`
	Kind   string `json:"kind,omitempty"`
	Name   string `json:"name"`
	Port   int    `json:"port"`
	Weight int    `json:"weight"`
}

func (r *route) object() *session.Object {
	return &session.Object{TypeMeta: metav1.TypeMeta{APIVersion: "gateway.networking.k8s.io/v1", Kind: "HTTPRoute"}, ObjectMeta: r.ObjectMeta}
}

// rules returns nil for a route that has more than WithHTTPRoute makes. That may hold a secret, which an amendment would copy.
func (r *route) rules() (rules []rule) {
	decoder := json.NewDecoder(bytes.NewReader(r.Spec.Rules))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&rules) != nil || slices.ContainsFunc(rules, func(each rule) bool {
		return len(each.Backends) != 1 || each.Backends[0].Group != "" ||
			slices.ContainsFunc(each.Matches, func(m match) bool { return len(m.Headers) > 0 })
	}) {
		return nil
	}
	return rules
}

// entries returns the conditions that each controller has written for a parent. Those of a former parent can stay for ever.
func (r *route) entries(of parent) (all [][]metav1.Condition) {
	for _, entry := range r.Status.Parents {
		if ref := entry.ParentRef; ref.Kind == of.Kind && ref.Name == of.Name &&
			cmp.Or(ref.Namespace, r.Namespace) == cmp.Or(of.Namespace, r.Namespace) {
			all = append(all, entry.Conditions)
		}
	}
	return all
}

// attachedTo returns the parents that have accepted any version of the route.
func (r *route) attachedTo() []parent {
	return slices.DeleteFunc(slices.Clone(r.Spec.ParentRefs), func(each parent) bool {
		return !slices.ContainsFunc(r.entries(each), func(c []metav1.Condition) bool { return meta.IsStatusConditionTrue(c, "Accepted") })
	})
}

// judged reports whether a parent has seen the route as it is now, and returns its refusal if it has one. The entry of
// a controller that is gone stays behind too, so one entry is enough.
func (r *route) judged(by parent) (seen bool, refusal error) {
	for _, conditions := range r.entries(by) {
		accepted := meta.FindStatusCondition(conditions, "Accepted")
		// Linkerd gives no generation.
		if accepted == nil || accepted.ObservedGeneration != 0 && accepted.ObservedGeneration < r.Generation {
			continue
		}
		i := slices.IndexFunc(conditions, func(c metav1.Condition) bool {
			return (c.Type == "Accepted" || c.Type == "ResolvedRefs") && c.Status == metav1.ConditionFalse
		})
		if i >= 0 {
			seen, refusal = true, fmt.Errorf("the HTTPRoute %s is refused with %s: %q", r.Name, conditions[i].Reason, conditions[i].Message)
		} else if accepted.Status == metav1.ConditionTrue {
			return true, nil
		}
	}
	return seen, refusal
}

// split returns rules that send a percentage of the requests to the twins of their Services, and all that have the header.
func split(rules []rule, twins map[string]string, percent int, header string) (all []rule) {
	var testers []rule
	for _, each := range rules {
		old, canary := each.Backends[0], each.Backends[0]
		canary.Name, canary.Weight = twins[old.Name], 1
		if name, value, has := strings.Cut(header, ":"); has {
			matches := slices.Clone(each.Matches)
			for i := range matches {
				matches[i].Headers = []map[string]string{{"type": "Exact", "name": name, "value": strings.TrimSpace(value)}}
			}
			testers = append(testers, rule{matches, []backend{canary}})
		}
		if percent > 0 {
			old.Weight, canary.Weight = 100-percent, percent
			each.Backends = slices.DeleteFunc([]backend{old, canary}, func(b backend) bool { return b.Weight == 0 })
		}
		all = append(all, each)
	}
	return append(all, testers...)
}

// Routes are the HTTPRoutes that the library has made for a workload.
type Routes struct {
	session.Session
	Workload *workload.Workload
}

func (r Routes) list(ctx context.Context) ([]route, error) {
	routes, err := HTTPRoutes.In(r.Cluster, r.Workload.Namespace).List(ctx, nil)
	// Not found is a cluster without the Gateway API.
	return slices.DeleteFunc(routes, func(each route) bool { return !stored.ShareMember(each.Labels, r.Workload.Labels) }),
		session.IgnoreNotFound(err)
}

// Weighted reports whether one of them leads to a canary.
func (r Routes) Weighted(ctx context.Context) (bool, error) {
	routes, err := r.list(ctx)
	if apierrors.IsForbidden(err) { // Those credentials have not amended one.
		return false, nil
	}
	return slices.ContainsFunc(routes, func(each route) bool { return session.IsAmended(&each) }), err
}

// Restore gives the routes their own rules back, and deletes the canary's Services once no gateway uses them. It goes by what
// the cluster shows, so it also serves after an update that was killed. The canary must stay if it fails.
func (r Routes) Restore(ctx context.Context) error {
	routes, err := r.list(ctx)
	changed := false
	for _, each := range routes {
		if session.IsAmended(&each) {
			_, failure := session.PutBack(ctx, r.Session, each.object(), nil)
			err, changed = errors.Join(err, session.IgnoreNotFound(failure)), true
		}
	}
	services := cluster.Services.In(r.Cluster, r.Workload.Namespace)
	twins, failure := services.Select(ctx, stored.CanaryLabel)
	twins = slices.DeleteFunc(twins, func(twin corev1.Service) bool { return !stored.ShareMember(twin.Labels, r.Workload.Labels) })
	if apierrors.IsForbidden(err) && !changed && len(twins) == 0 {
		err = nil // Without a twin, no route leads to the canary.
	}
	if !apierrors.IsForbidden(failure) {
		err = errors.Join(err, failure)
	}
	if err == nil && len(routes) > 0 && (changed || len(twins) > 0) {
		if _, err = r.await(ctx, routes); err == nil {
			err = session.Sleep(ctx, gatewayLag)
		}
	}
	if err != nil {
		return fmt.Errorf("the canary stays until the next `pulumi up`, since a route may still lead to it: %w", err)
	}
	for _, twin := range twins {
		err = errors.Join(err, session.IgnoreNotFound(services.Delete(ctx, twin.Name, twin.UID)))
	}
	return err
}

// standing is what has become of some routes.
type standing struct {
	// pending names one that a parent has yet to judge.
	pending string
	// void says why the rules of one are not in force.
	void error
}

// failure says nothing about the release.
func (s standing) failure() error {
	if s.void == nil {
		return nil
	}
	return &cluster.InfrastructureError{Err: s.void}
}

// look reads the routes again. It asks only the parents that they were attached to.
func (r Routes) look(ctx context.Context, routes []route) (found standing, _ error) {
	for _, before := range routes {
		now, err := HTTPRoutes.In(r.Cluster, before.Namespace).Get(ctx, before.Name)
		if session.IgnoreNotFound(err) != nil {
			return found, err
		} else if err != nil || now.Generation != before.Generation {
			found.void = fmt.Errorf("something else has changed or deleted the HTTPRoute %s", before.Name)
		}
		for _, each := range before.attachedTo() {
			if err == nil && slices.Contains(now.Spec.ParentRefs, each) {
				seen, refusal := now.judged(each)
				if found.void = cmp.Or(found.void, refusal); !seen {
					found.pending = before.Name
				}
			}
		}
	}
	return found, nil
}

// await returns once no route is pending. The proxies may then still lag.
func (r Routes) await(ctx context.Context, routes []route) (standing, error) {
	for deadline := time.Now().Add(gatewayPatience); ; {
		found, err := r.look(ctx, routes)
		if err != nil || found.pending == "" {
			return found, err
		} else if time.Now().After(deadline) {
			return found, &cluster.InfrastructureError{Err: fmt.Errorf("the change of the HTTPRoute %s was not accepted within %s; "+
				"see whether its gateway or mesh runs, and delete the route if that is gone for good", found.pending, gatewayPatience)}
		}
		r.Progress("canary: waiting until the HTTPRoute " + found.pending + " is accepted")
		if err := session.Sleep(ctx, session.PollInterval); err != nil {
			return found, err
		}
	}
}
