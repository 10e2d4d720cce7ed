package service

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// Placeholders for names that auto-naming decides. Whoever registers a Plan binds them.
var (
	DeploymentName = leaf.Slot("deployment")
	ServiceName    = leaf.Slot("service")
)

// Plan is everything that one component registers. A nil object is not wanted.
type Plan struct {
	Subject, Name, LogicalName string
	// Adopt says that the objects may exist already, as children of the stack.
	Adopt bool
	// KeepServiceType says that an adopted Service keeps the type it has, and so its outside address.
	KeepServiceType bool
	// ExactNames says that the Deployment and the Service are certain to be named Name.
	ExactNames bool
	// GaveURL says that an address with that name has been handed out.
	GaveURL bool
	Address Address

	// Mounted names the claims that the service's pod mounts, its own included.
	Mounted []string

	Claims         []Claim
	ServiceAccount *corev1.ServiceAccount
	Role           *rbacv1.Role
	RoleBinding    *rbacv1.RoleBinding
	NetworkPolicy  *networkingv1.NetworkPolicy

	// At most one workload is set. A member of a monopod has none.
	Deployment *appsv1.Deployment
	Job        *batchv1.Job
	CronJob    *batchv1.CronJob

	Autoscaler *autoscalingv2.HorizontalPodAutoscaler
	Budget     *policyv1.PodDisruptionBudget
	Service    *corev1.Service
	Ingress    *networkingv1.Ingress
	Route      *HTTPRoute

	// Owners maps each container of a monopod to its member.
	Owners   map[string]string
	Sources  []*source.Object
	Outputs  leaf.Table
	Warnings []string
}

// renderer makes one Plan from its own copy of a Definition.
type renderer struct {
	Definition
	plan     *Plan
	problems problem.List
	// host is the name of the Deployment that runs the service: its own, or its monopod's.
	host string
	// listenPort and metricsPort are where it listens, which a monopod may move from the default.
	listenPort, metricsPort int
	// mainContainer is the name of the service's own container, which an edit may have changed.
	mainContainer string
}

func newRenderer(definition *Definition) *renderer {
	r := &renderer{Definition: definition.Clone(), host: definition.Name()}
	r.listenPort = ptr.Deref(r.Port, defaultPort)
	if r.Metrics != nil {
		r.metricsPort = ptr.Deref(r.Metrics.Port, defaultMetricsPort)
	}
	r.plan = &Plan{
		Subject: r.Subject(), Name: r.Name(), LogicalName: cmp.Or(r.LogicalName, r.Name()),
		Adopt: r.Adopt, ExactNames: !r.Adopt && !r.AutoName, GaveURL: len(r.GivenURLs) > 0, Address: r.Address(),
		KeepServiceType: r.Adopt && r.ServiceType == "",
	}
	r.plan.Outputs.Include(r.Pod.Outputs)
	for _, warning := range r.Warnings {
		r.warnf("%s", warning)
	}
	return r
}

func (r *renderer) warnf(format string, args ...any) {
	r.plan.Warnings = append(r.plan.Warnings, r.plan.Subject+": "+fmt.Sprintf(format, args...))
}

// checkNames validates the name against the limit of kind, less what auto-naming adds.
func (r *renderer) checkNames(kind string, limit int, autoNamed bool) {
	check := func(call, name string, suffixed bool) {
		room := limit
		if suffixed {
			room -= source.AutoNameSuffix
		}
		if len(name) > room {
			r.problems.Addf(call, "the name has %d characters, and this %s allows %d; shorten it", len(name), kind, room)
		} else if kind == "Service" {
			r.problems.Check(call, "Service name", name, validation.IsDNS1035Label(name))
		} else {
			r.problems.Check(call, "name", name, validation.IsDNS1123Label(name))
		}
	}
	check("New", r.Name(), autoNamed && r.LogicalName == "")
	if r.LogicalName != "" {
		check("WithLogicalName", r.LogicalName, autoNamed)
	}
	if r.AutoName && r.Adopt {
		r.problems.Addf("WithAutoNaming", "AdoptExisting keeps the names that the resources have; use one of the two")
	}
}

// metadata is for an object with that exact name.
func (r *renderer) metadata(name string, annotations ...map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:      name,
		Namespace: r.Pod.Namespace,
		Labels:    pod.Union(labels.Recommended(r.Name()), r.Pod.Labels, labels.Member(r.Name())),
		// The program is the truth: an edit by hand, an autoscaler or a suspend must not block the next update.
		Annotations: pod.Union(append([]map[string]string{{labels.PatchForce: "true"}}, annotations...)...),
	}
}

// ownMetadata is for an object named after the service.
func (r *renderer) ownMetadata(annotations ...map[string]string) metav1.ObjectMeta {
	if r.AutoName {
		return r.metadata("", annotations...)
	}
	return r.metadata(r.Name(), annotations...)
}

// workloadAnnotations are the user's, checked.
func (r *renderer) workloadAnnotations() map[string]string {
	pod.CheckAnnotations(&r.problems, "WithAnnotations", r.Annotations)
	for _, key := range []string{labels.WaitFor, labels.SkipAwait, labels.FieldManager} {
		if _, set := r.Annotations[key]; set {
			r.problems.Addf("WithAnnotations", "the gate relies on %q; remove it, and choose how to wait with WithWait", key)
		}
	}
	return pod.Union(r.Annotations, r.SyncAnnotations)
}

// noWait is for objects that the provider would wait on for another controller's sake. An
// annotation of the user's that asks for a wait turns it back on.
func noWait(own map[string]string) map[string]string {
	if _, asked := own[labels.WaitFor]; asked {
		return own
	}
	return pod.Union(map[string]string{labels.SkipAwait: "true"}, own)
}
