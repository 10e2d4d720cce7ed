package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/rollout"
)

// permission is one verb on one resource, in the terms of RBAC.
type permission struct {
	Namespace   string `json:"namespace"`
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
}

func (p permission) String() string {
	resource := strings.TrimSuffix(p.Resource+"."+p.Group, ".")
	return fmt.Sprintf("%s %s in namespace %s", p.Verb, strings.TrimSuffix(resource+"/"+p.Subresource, "/"), p.Namespace)
}

// permissions lists what the gate and the options need in the workload's namespace and in that of a Prometheus.
func (r *Safe) permissions(namespace string) (needed []permission) {
	need := func(namespace string, resource cluster.Watchable, subresource string, verbs ...string) {
		for _, verb := range verbs {
			if p := (permission{namespace, verb, resource.GVR().Group, resource.GVR().Resource, subresource}); !slices.Contains(needed, p) {
				needed = append(needed, p)
			}
		}
	}
	// A WebSocket needs get, and from Kubernetes 1.35 create too.
	forward := func(namespace string) { need(namespace, cluster.Pods, "portforward", "get", "create") }

	for _, watched := range []cluster.Watchable{resources[r.Kind].workloads, resources[r.Kind].revisions, cluster.Pods} {
		need(namespace, watched, "", "list", "watch")
	}
	need(namespace, resources[r.Kind].workloads, "", "get")
	if r.Kind == rollout.KindStatefulSet && r.Rollback {
		need(namespace, cluster.Pods, "", "delete")
	}
	if r.Canary {
		need(namespace, cluster.Deployments, "", "create", "delete")
	}
	if len(r.Steps) > 0 {
		need(namespace, cluster.Pods, "", "patch")
		need(namespace, cluster.Services, "", "list")
	}
	if r.Rollback {
		need(namespace, cluster.ConfigMaps, "", "get", "patch")
		need(namespace, cluster.Services, "", "get", "list", "patch")
	}
	if r.PullFirst || checkspec.AnyCommand(r.Checks) {
		need(namespace, cluster.Jobs, "", "create", "delete", "list", "watch")
	}
	for _, spec := range r.Checks {
		if spec.HTTP != nil {
			forward(namespace)
		} else if server, inCluster := prometheusService(spec.Prometheus); inCluster {
			need(server.Namespace, cluster.Services, "", "get")
			need(server.Namespace, cluster.Pods, "", "list")
			forward(server.Namespace)
		}
	}
	return needed
}

// requirePermissions names all that are missing at once.
func requirePermissions(ctx context.Context, s Session, service string, needed []permission) error {
	reviews := cluster.Resource[Tree]{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"}.In(s.Cluster, "")
	return s.precaution(ctx, "check the permissions", func() error {
		missing, errs := make([]string, len(needed)), make([]error, len(needed))
		var asked sync.WaitGroup
		for i, p := range needed {
			asked.Go(func() {
				var review *Tree
				if review, errs[i] = reviews.Create(ctx, &Tree{"spec": Tree{"resourceAttributes": p}}, ""); errs[i] != nil {
					return
				}
				if allowed, _, _ := unstructured.NestedBool(*review, "status", "allowed"); !allowed {
					missing[i] = "\n  " + p.String()
				}
			})
		}
		asked.Wait()
		if list := strings.Join(missing, ""); list != "" {
			return refusef("the release of service %q needs permissions that these credentials lack; grant them to:%s", service, list)
		}
		return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) })...)
	})
}
