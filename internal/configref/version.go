package configref

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
)

// Version is one Secret or ConfigMap in the cluster.
type Version struct {
	Kind Kind
	Name string
}

func (v Version) String() string { return fmt.Sprintf("%s %q", v.Kind, v.Name) }

// References returns the Secrets and ConfigMaps that a tree names, such as a workload's or an Ingress's spec.
func References(tree any) []Version { return referencesUnder("", tree) }

func referencesUnder(field string, tree any) (found []Version) {
	switch node := tree.(type) {
	case []any:
		for _, item := range node {
			found = append(found, referencesUnder(field, item)...)
		}
	case map[string]any:
		name, named := node["name"].(string)
		switch {
		case named && slices.Contains([]string{"secretKeyRef", "secretRef", "secret", "imagePullSecrets"}, field):
			found = append(found, Version{KindSecret, name})
		case named && slices.Contains([]string{"configMapKeyRef", "configMapRef", "configMap"}, field):
			found = append(found, Version{KindConfigMap, name})
		}
		if name, ok := node["secretName"].(string); ok {
			found = append(found, Version{KindSecret, name})
		}
		for key, entry := range node {
			found = append(found, referencesUnder(key, entry)...)
		}
	}
	return found
}

// Declared are the Secrets and ConfigMaps that a program makes.
type Declared struct {
	// labels maps each current version to its name in the program.
	labels sync.Map
	// created has those that this update creates, by kind and name in the program.
	created sync.Map
}

// DeclaredBy returns what the running program has declared so far.
func DeclaredBy(ctx *pulumi.Context) *Declared { return outputs.PerRun[Declared](ctx) }

// Includes reports whether the program makes any of versions.
func (d *Declared) Includes(versions []Version) bool {
	return slices.ContainsFunc(versions, func(v Version) bool { _, ok := d.labels.Load(v); return ok })
}

// Outdated finds a version in inUse that one in wanted has replaced. justNow says that this update
// made the replacement.
func (d *Declared) Outdated(inUse, wanted []Version) (old Version, justNow, found bool) {
	for _, current := range wanted {
		label, declared := d.labels.Load(current)
		if !declared {
			continue
		}
		for _, used := range inUse {
			_, isCurrent := d.labels.Load(used)
			if used.Kind == current.Kind && !isCurrent && !slices.Contains(wanted, used) && strings.Contains(used.Name, label.(string)) {
				_, justNow = d.created.Load(Version{current.Kind, label.(string)})
				return used, justNow, true
			}
		}
	}
	return Version{}, false, false
}
