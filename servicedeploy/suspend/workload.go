package suspend

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/invalid"
)

// Kind is a kind of workload.
type Kind string

// The kinds that can be suspended.
const (
	CronJob     Kind = "CronJob"
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

var resources = map[Kind]cluster.Resource[object]{
	CronJob:     {Group: "batch", Version: "v1", Resource: "cronjobs"},
	Deployment:  cluster.Resource[object](cluster.Deployments),
	StatefulSet: cluster.Resource[object](cluster.StatefulSets),
}

// Workload names one workload. All fields are required.
type Workload struct {
	Kind      Kind
	Namespace string
	Name      string
}

// String returns text such as "Deployment shop/api".
func (w Workload) String() string {
	return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name)
}

// validate refuses a name that cannot exist, because a missing workload counts as suspended.
func (w Workload) validate() error {
	_, known := resources[w.Kind]
	badName := validation.IsDNS1123Subdomain(w.Name)
	return errors.Join(
		validateNamespace(w.Namespace),
		invalid.If(!known, "kind %q cannot be suspended: use suspend.Deployment, suspend.StatefulSet or suspend.CronJob", w.Kind),
		invalid.If(len(badName) > 0, "%q is not a workload's name: %s", w.Name, strings.Join(badName, "; ")))
}

func validateNamespace(namespace string) error {
	if namespace == "" {
		return errors.New("the namespace is empty: name one, as there is no default")
	}
	reasons := validation.IsDNS1123Label(namespace)
	return invalid.If(len(reasons) > 0, "%q is not a namespace's name: %s", namespace, strings.Join(reasons, "; "))
}
