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
	// scaled has the namespaces of the autoscalers, by their targets. accounts counts the objects that name an account.
	scaled   map[string][]string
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
		Set: set, byNamespace: map[string][]*input{}, scaled: map[string][]string{}, accounts: map[string]int{},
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
	for _, in := range a.workloads {
		if id := in.namespace + "/" + in.name; named[id] {
			a.Notef(in, "Kept as YAML: another workload has its name.")
		} else {
			named[id] = true
			a.translate(in)
		}
	}
	return a.project(options)
}

func (a *application) index(in *input) {
	a.inputs = append(a.inputs, in)
	if podOf(in.typed) != nil {
		a.workloads = append(a.workloads, in)
	} else if in.typed != nil {
		a.byNamespace[in.namespace] = append(a.byNamespace[in.namespace], in)
	}
	if hasOneWriter(in) {
		a.oneWriter[in.name] = append(a.oneWriter[in.name], in.namespace)
	}
	if name := in.Text("spec", "scaleTargetRef", "name"); name != "" {
		target := scaleTarget(in.Text("spec", "scaleTargetRef", "kind"), name)
		a.scaled[target] = append(a.scaled[target], in.namespace)
	}
	a.notePasswords(in)
	var accounts []string
	manifest.Walk(in.Object.Object["spec"], "", func(key, text string) {
		if strings.HasPrefix(key, "serviceAccount") && !slices.Contains(accounts, text) {
			accounts = append(accounts, text)
			a.accounts[text]++
		}
	})
}

// scaleTarget leaves out the kind of a Deployment, since an autoscaler may too.
func scaleTarget(kind, name string) string {
	return strings.TrimPrefix(kind, "Deployment") + "/" + name
}

// isScaled reports whether an autoscaler targets a workload.
func (a *application) isScaled(workload *input) bool {
	return slices.ContainsFunc(a.scaled[scaleTarget(workload.GetKind(), workload.name)], workload.mayBeIn)
}
