package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/opaque"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

func existingSecret(name string) *secrets.External[string] {
	return secrets.Existing[string](pulumi.String(name))
}

func existingConfigMap(name string) *configmaps.External[string] {
	return configmaps.Existing[string](pulumi.String(name))
}

// sourceID is the kind and name of a Secret or ConfigMap.
type sourceID struct{ kind, name string }

// source is a Secret or ConfigMap that calls refer to.
type source struct {
	sourceID
	variable string
	keys     []string
	users    []*service
	// versioned is its object, if the library is to make that under a new name for each change. Otherwise it keeps its name.
	versioned *input
}

func (s *source) goPackage() string { return strings.ToLower(s.kind) + "s" }

// referenceOf says what an argument refers to. The key is "" for a whole object.
func referenceOf(value any) (_ sourceID, key string, is bool) {
	var to configref.Key
	switch value := value.(type) {
	case secrets.Ref:
		to = opaque.Value(value)
	case configmaps.Ref:
		to = opaque.Value(value)
	case secrets.Source:
		to.Object = configref.OfSecret(value)
	case configmaps.Source:
		to.Object = configref.OfConfigMap(value)
	default:
		return sourceID{}, "", false
	}
	return sourceID{string(to.Object.Kind), to.Object.Label}, to.Name, true
}

// findSources returns what the services refer to, in the order of first use.
func (a *application) findSources(names gocode.Names) (sources []*source) {
	byID := map[sourceID]*source{}
	for _, user := range a.services {
		gocode.Printer{Saw: func(text string) { a.pinned[text] = true }, Refer: func(value any) string {
			id, key, is := referenceOf(value)
			if !is {
				return ""
			}
			if byID[id] == nil {
				word := strings.TrimSuffix(id.kind, "Map")
				if strings.Contains(id.name, strings.ToLower(word)) {
					word = ""
				}
				byID[id] = &source{sourceID: id, variable: names.New(id.name+" "+word, id.kind)}
				sources = append(sources, byID[id])
			}
			byID[id].keys, byID[id].users = append(byID[id].keys, key), append(byID[id].users, user)
			return byID[id].variable
		}}.Chain(user.chain)
	}
	objects := map[sourceID][]*input{}
	for _, in := range a.inputs {
		if in.Is("v1", "ConfigMap") || in.Is("v1", "Secret") {
			objects[sourceID{in.GetKind(), in.name}] = append(objects[sourceID{in.GetKind(), in.name}], in)
		} else if !in.inGo {
			fields := maps.Clone(in.Object.Object)
			delete(fields, "metadata")
			manifest.Walk([]any{fields, gocode.Spread(slices.Collect(maps.Values(in.GetAnnotations())))}, "", func(_, text string) {
				a.pinned[text[strings.LastIndex(text, "/")+1:]] = true
			})
		}
	}
	for _, s := range sources {
		if found := objects[s.sourceID]; len(found) == 1 && a.canVersion(s, found[0]) {
			s.versioned, found[0].inGo = found[0], true
			a.Notef(found[0], "It is made under a new name for each change, which rolls its pods. Anything else that reads it needs the old one.")
		}
	}
	return sources
}

// canVersion reports whether nothing depends on an object's name: it only fills variables, through calls.
func (a *application) canVersion(s *source, in *input) bool {
	mayBeReadByName := a.pinned[s.name] || a.pinned[s.goPackage()] || a.pinned["*"] // The last two are in a Role.
	field, binary := "data", "binaryData"
	if s.kind == "Secret" {
		field, binary = "stringData", "data"
	}
	values, _, err := unstructured.NestedStringMap(in.Object.Object, field)
	for key, value := range values {
		if len(validation.IsConfigMapKey(key)) > 0 || !configref.FitsVariable(key, value) {
			return false
		}
	}
	for key := range labels.Merge(in.GetLabels(), in.GetAnnotations()) {
		if stored.LibraryLabel(key) || key == stored.AutoNamed {
			return false
		}
	}
	return err == nil && len(values) > 0 && !mayBeReadByName && len(s.name) <= validation.DNS1123LabelMaxLength &&
		slices.Contains([]string{"", "Opaque"}, in.Text("type")) && in.Object.Object[binary] == nil &&
		!slices.ContainsFunc(s.keys, func(key string) bool { _, has := values[key]; return key != "" && !has }) &&
		!slices.ContainsFunc(s.users, func(user *service) bool { return user.workload.namespace != in.namespace })
}

// setting is a key of the stack's secret config, which holds one value of a Secret.
type setting struct {
	name   string
	base64 bool
}

// nameSettings writes into each Secret, in the place of each value, the key of the config that holds it.
func (a *application) nameSettings() (settings []setting) {
	taken := map[string]bool{}
	for _, in := range a.inputs {
		if !in.Is("v1", "Secret") {
			continue
		}
		for _, field := range []string{"stringData", "data"} {
			entries, _ := in.Object.Object[field].(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				name := word(in.name) + "." + key
				for taken[name] {
					name = word(in.namespace) + "." + name
				}
				taken[name], entries[key], settings = true, name, append(settings, setting{name, field == "data"})
			}
		}
		a.Notef(in, "Its values come from the stack's secret config.")
	}
	return settings
}

// secretSetting is the key of a secret in the stack's config.
type secretSetting struct{ pulumi.String }

// declare prints the statements that make a versioned source.
func (s *source) declare(p gocode.Printer) string {
	in := s.versioned
	var data any
	if values, _, _ := unstructured.NestedStringMap(in.Object.Object, "data"); s.kind == "ConfigMap" {
		data = pulumi.ToStringMap(values)
	} else {
		values, _, _ = unstructured.NestedStringMap(in.Object.Object, "stringData")
		settings := pulumi.StringMap{}
		for key, name := range values {
			settings[key] = secretSetting{pulumi.String(name)}
		}
		data = settings
	}
	chain := gocode.New(s.goPackage()+".New", configmaps.New[string], s.name, data).
		AddIf(in.namespace != "", "InNamespace", pulumi.String(in.namespace)).
		AddIf(len(in.GetLabels()) > 0, "WithLabels", pulumi.ToStringMap(in.GetLabels())).
		AddIf(len(in.GetAnnotations()) > 0, "WithAnnotations", pulumi.ToStringMap(in.GetAnnotations()))
	return fmt.Sprintf("%s, err := %s", s.variable, p.Chain(chain))
}
