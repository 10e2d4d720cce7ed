package configref

import (
	"fmt"
	"slices"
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
		case named && slices.Contains([]string{"secretKeyRef", "secretRef", "nodePublishSecretRef", "secret", "imagePullSecrets"}, field):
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
