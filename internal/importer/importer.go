// Package importer writes a Pulumi project that means what a set of manifests meant.
//
// It does not trust its own mapping. It chooses builder calls for a workload, has the library render them, and compares
// every field of the result with the input. What differs becomes an edit, and the result is compared again. An object
// that still differs, or that the library refuses, goes into the project as YAML. So a field cannot get lost by
// being unknown here. The few differences that are let through are in accept.go, and each is in the report.
//
// This is the one internal package that imports public ones. Only the command links it.
package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

// Options say where a project is to deploy.
type Options struct {
	// Name is the project's name. Other characters than lower-case letters and digits become dashes.
	Name string
	// Namespace is for the objects that name none. Kubeconfig is a path, and Context is in that file. All may be empty.
	Namespace, Kubeconfig, Context string
}

// application is the state of one import.
type application struct {
	*manifest.Set
	inputs, workloads []*input
	// byNamespace has the inputs that a builder call could make, and that are not workloads.
	byNamespace map[string][]*input
	services    []*service
	// scaled has the kind and name of each workload that an autoscaler targets. accounts counts the objects that name an account.
	scaled   map[string]bool
	accounts map[string]int
	// pinned has each text that may be the name of a Secret or ConfigMap, in a place where a new name would not reach.
	pinned map[string]bool
	// selectedBy has those of toolLabels by which something may select pods.
	selectedBy map[string]bool
	// oneWriter has the namespaces of the claims with a single writer, by their names.
	oneWriter map[string][]string
}

// Import returns the project for a set of objects.
func Import(set *manifest.Set, options Options) (*Project, error) {
	if len(set.Objects) == 0 {
		return nil, errors.New("there is nothing to import; check the files, or the namespace and your access to it")
	}
	a := &application{
		Set: set, byNamespace: map[string][]*input{}, scaled: map[string]bool{}, accounts: map[string]int{},
		pinned: map[string]bool{}, selectedBy: map[string]bool{}, oneWriter: map[string][]string{},
	}
	a.keepSelectedLabels()
	for _, object := range set.Objects {
		in, err := a.decode(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", object.Source, object, err)
		}
		a.index(in)
	}
	named := map[string]bool{}
	for _, in := range a.inputs {
		if id := in.namespace + "/" + in.name; podOf(in.typed) != nil && named[id] {
			a.Notef(in, "Kept as YAML: another workload has its name.")
		} else if podOf(in.typed) != nil {
			named[id] = true
			a.translate(in)
		}
	}
	return a.project(options)
}

func (a *application) index(in *input) {
	a.inputs = append(a.inputs, in)
	if in.typed != nil && podOf(in.typed) == nil {
		a.byNamespace[in.namespace] = append(a.byNamespace[in.namespace], in)
	}
	if hasOneWriter(in) {
		a.oneWriter[in.name] = append(a.oneWriter[in.name], in.namespace)
	}
	if name := in.Text("spec", "scaleTargetRef", "name"); name != "" {
		kind := in.Text("spec", "scaleTargetRef", "kind")
		a.scaled[in.namespace+"/"+strings.TrimPrefix(kind, "Deployment")+"/"+name] = true
	}
	a.notePasswords(in)
	if podOf(in.typed) != nil {
		a.workloads = append(a.workloads, in)
	}
	var accounts []string
	manifest.Walk(in.Object.Object["spec"], "", func(key, text string) {
		if strings.HasPrefix(key, "serviceAccount") && !slices.Contains(accounts, text) {
			accounts = append(accounts, text)
			a.accounts[text]++
		}
	})
}

// isScaled reports whether an autoscaler targets a workload. An object without a namespace may end up in any.
func (a *application) isScaled(workload *input) bool {
	target := "/" + strings.TrimPrefix(workload.GetKind(), "Deployment") + "/" + workload.name
	if a.scaled[workload.namespace+target] || a.scaled[target] {
		return true
	}
	for scaled := range a.scaled {
		if workload.namespace == "" && strings.HasSuffix(scaled, target) {
			return true
		}
	}
	return false
}
