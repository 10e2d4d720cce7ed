package service

import (
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// Definition is what a builder's calls have said about a service. A nil field was not set, and
// what a pointer points to never changes. Strings may hold placeholders for Pod.Outputs.
type Definition struct {
	// Main is the service's own container. Pod holds the others, and all misuse that is not Main's.
	Main pod.Container
	Pod  pod.Pod

	LogicalName     string
	AutoName, Adopt bool
	Annotations     map[string]string
	SyncAnnotations map[string]string
	Suspended       bool
	// After names the members of its group that it needs.
	After []string
	// GivenURLs are the addresses that the builder handed out, which must turn out to be true.
	GivenURLs []Address
	Warnings  []string

	Worker                       bool
	Port, ServicePort, ProbePort *int
	Metrics                      *Metrics
	ServiceType                  corev1.ServiceType
	ServiceAnnotations           map[string]string
	Ingress                      *Ingress
	Route                        *Route
	// Restricted says that only Callers may connect.
	Restricted bool
	Callers    []Caller

	Replicas    *int
	Autoscaling *Autoscaling
	Budget      *Budget
	Strategy    *Strategy
	Drain       *time.Duration
	Timeout     time.Duration

	SpreadKeys []string
	SameNodeAs []string
	Storage    []Storage

	Identity *Identity

	Retries                    int
	Deadline, StartingDeadline *time.Duration
	Trigger                    *string
	Concurrency                batchv1.ConcurrencyPolicy
	History                    *History
}

// Metrics says where Prometheus scrapes. A nil Port is the default.
type Metrics struct {
	Port *int
	Path string
}

// Autoscaling bounds the replicas and sets utilization targets. Zero is not set.
type Autoscaling struct {
	MinReplicas, MaxReplicas, CPUPercent, MemoryPercent int
}

// Budget is a disruption budget. Without MinAvailable it allows one pod to be down.
type Budget struct{ MinAvailable *int }

// Strategy is Recreate, or else a rolling update.
type Strategy struct {
	Recreate                 bool
	MaxSurge, MaxUnavailable int
}

// History is how many finished runs a CronJob keeps.
type History struct{ Succeeded, Failed int }

// Storage is a persistent volume. Claim is nil unless it exists already.
type Storage struct {
	Name, MountPath, Size, Class string
	Claim                        *string
	AccessMode                   corev1.PersistentVolumeAccessMode
	DeleteWithService            bool
}

// Identity is a service account of the service's own.
type Identity struct {
	Annotations map[string]string
	Rules       []rbacv1.PolicyRule
}

// Ingress routes hosts to the Service.
type Ingress struct {
	Hosts       []string
	Path, Class string
	TLS         *source.Object
	Annotations map[string]string
}

// Route attaches the Service to a Gateway.
type Route struct {
	Gateway, GatewayNamespace, Listener string
	Hosts                               []string
	Path                                string
}

// Caller is a service that may connect. An empty Namespace is the service's own, and an empty
// Name is every pod there.
type Caller struct{ Namespace, Name string }

// Address is where a Service answers. An empty Namespace is left to the provider.
type Address struct {
	Namespace string
	Port      int
}

// URL returns the in-cluster address of the named Service.
func (a Address) URL(name string) string {
	if a.Namespace == "" {
		return fmt.Sprintf("http://%s:%d", name, a.Port)
	}
	return fmt.Sprintf("http://%s.%s.svc.cluster.local:%d", name, a.Namespace, a.Port)
}

// Name is the service's name.
func (d *Definition) Name() string { return d.Pod.Name }

// Subject names the service in messages.
func (d *Definition) Subject() string { return fmt.Sprintf("service %q", d.Name()) }

// Address is where the service's Service answers.
func (d *Definition) Address() Address {
	return Address{d.Pod.Namespace, ptr.Deref(d.ServicePort, ptr.Deref(d.Port, defaultPort))}
}

// Clone returns a copy that shares nothing mutable with d.
func (d *Definition) Clone() Definition {
	clone := *d
	clone.Main = d.Main.Clone()
	clone.Pod = d.Pod.Clone()
	clone.Annotations = maps.Clone(d.Annotations)
	clone.ServiceAnnotations = maps.Clone(d.ServiceAnnotations)
	clone.After = slices.Clone(d.After)
	clone.GivenURLs = slices.Clone(d.GivenURLs)
	clone.Warnings = slices.Clone(d.Warnings)
	clone.Callers = slices.Clone(d.Callers)
	clone.SpreadKeys = slices.Clone(d.SpreadKeys)
	clone.SameNodeAs = slices.Clone(d.SameNodeAs)
	clone.Storage = slices.Clone(d.Storage)
	return clone
}
