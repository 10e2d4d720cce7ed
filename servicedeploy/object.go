package servicedeploy

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Object is a Kubernetes object of any namespaced kind, such as an ExternalSecret or a ScaledObject.
type Object struct {
	// APIVersion and Kind are required.
	APIVersion, Kind string
	// Name tells apart objects of one kind. The object is named <service>-<Name>, or without it <service>.
	Name string
	// Annotations go on the object.
	Annotations pulumi.StringMap
	// Fields are its top-level fields other than the metadata, such as "spec".
	Fields pulumi.Map
	// BeforeWorkload writes it before the workload. By default it is written after the workload.
	BeforeWorkload bool
	// Condition is the type of a status condition, such as "Ready", that must be True before the gate opens.
	Condition string
}

// WithObject adds an object in the service's namespace and with its labels. The gate opens only once that is
// written. It replaces one of the same Kind and Name.
//
// If the object's controller does not say which generation it has seen, a Condition from before a change counts too.
// The result lists the object in Others.
func (b *ServiceDeployment) WithObject(object Object) *ServiceDeployment {
	own := plan.Other{
		APIVersion: object.APIVersion, Kind: object.Kind, Name: object.Name, Fields: maps.Clone(object.Fields),
		BeforeWorkload: object.BeforeWorkload, Condition: object.Condition,
	}
	b.model().Pod.AddPublic("WithObject", &own.Annotations, object.Annotations)
	plan.Attach(b.model(), own)
	return b
}

// WithServiceMonitor has the Prometheus operator scrape the pods, at the port and path of WithMetrics, which it
// implies. labels go on the ServiceMonitor, for the operator to select it by. They may be nil.
//
// It adds the headless Service <name>-metrics, so it works for a worker too.
func (b *ServiceDeployment) WithServiceMonitor(labels pulumi.StringMap) *ServiceDeployment {
	if b.model().Network.Metrics == nil {
		b.model().Network.Metrics = &plan.Metrics{Path: "/metrics"}
	}
	var monitor plan.Monitor
	b.model().Pod.AddPublic("WithServiceMonitor", &monitor.Labels, labels)
	plan.Attach(b.model(), monitor)
	return b.only("WithServiceMonitor", plan.ForRunning)
}
