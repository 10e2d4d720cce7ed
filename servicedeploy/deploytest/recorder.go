package deploytest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const autoNameSuffix = "-00000000"

// record is a registered resource.
type record struct {
	Resource
	// object is nil unless it is a Kubernetes object.
	object *unstructured.Unstructured
}

// recorder is the mock of every provider.
type recorder struct {
	settings
	mutex    sync.Mutex
	records  []record
	warnings []string
	// namespaces maps the URN of each Kubernetes provider to its namespace setting. The default provider's URN is "".
	namespaces sync.Map
}

func (r *recorder) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	if r.others == nil {
		return nil, fmt.Errorf("deploytest: the program calls %s; answer it with deploytest.OtherProviders", args.Token)
	}
	return r.others.Call(args)
}

func (r *recorder) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	request := args.RegisterRPC
	isKubernetes := strings.HasPrefix(args.TypeToken, "kubernetes:")
	if request == nil { // A Get, which creates nothing.
		if r.others != nil {
			return r.others.NewResource(args)
		}
		return args.ID, args.Inputs, nil
	}
	// args.Inputs lacks the unknown values.
	options := plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true}
	inputs, err := plugin.UnmarshalProperties(request.GetObject(), options)
	if err != nil {
		return "", nil, err
	}
	if !r.preview && inputs.ContainsUnknowns() {
		return "", nil, fmt.Errorf("deploytest: %s has an unknown value, which only a preview allows; "+
			"add deploytest.Preview()", r.urnOf(args))
	}
	added := record{Resource: Resource{
		URN: r.urnOf(args), Type: args.TypeToken, Name: args.Name, Parent: request.GetParent(), Provider: args.Provider,
		Dependencies: slices.Sorted(slices.Values(request.GetDependencies())),
	}}
	if isKubernetes && inputs.HasValue("kind") {
		autoName(inputs, args.Name)
		added.object = &unstructured.Unstructured{Object: r.plain(resource.NewProperty(inputs), false).(map[string]any)}
		r.fillInNamespace(inputs, added.object.GetKind(), args.Provider)
	}
	if args.TypeToken == "pulumi:providers:kubernetes" && inputs.HasValue("namespace") {
		r.namespaces.Store(added.URN, inputs["namespace"])
	}
	r.mutex.Lock()
	r.records = append(r.records, added)
	r.mutex.Unlock()

	if r.others != nil && !isKubernetes && args.Custom && !strings.HasPrefix(args.TypeToken, "pulumi:") {
		return r.others.NewResource(args)
	}
	for key, value := range inputs {
		if value.ContainsUnknowns() {
			delete(inputs, key) // The SDK takes an absent output of a preview as unknown.
		}
	}
	if r.preview {
		return "", inputs, nil
	}
	return args.Name + "-id", inputs, nil
}

func (r *recorder) urnOf(args pulumi.MockResourceArgs) string {
	var parentType tokens.Type
	if parent := resource.URN(args.RegisterRPC.GetParent()); parent != "" && parent.QualifiedType() != resource.RootStackType {
		parentType = parent.QualifiedType()
	}
	return string(resource.NewURN(tokens.QName(r.stack), tokens.PackageName(r.project), parentType, tokens.Type(args.TypeToken), args.Name))
}

// autoName names an object as the provider does, but the same way every time.
func autoName(inputs resource.PropertyMap, logicalName string) {
	if !inputs.HasValue("metadata") {
		inputs["metadata"] = resource.NewProperty(resource.PropertyMap{})
	}
	if metadata := inputs["metadata"]; metadata.IsObject() && metadata.ObjectValue()["name"].IsNull() {
		metadata.ObjectValue()["name"] = resource.NewProperty(logicalName + autoNameSuffix)
	}
}

// fillInNamespace adds to an object's outputs the namespace that the provider would choose.
func (r *recorder) fillInNamespace(outputs resource.PropertyMap, kind, provider string) {
	metadata := outputs["metadata"]
	if !metadata.IsObject() || !metadata.ObjectValue()["namespace"].IsNull() || kind == "Namespace" {
		return
	}
	namespace := resource.NewProperty("default")
	if own, ok := r.namespaces.Load(provider[:max(0, strings.LastIndex(provider, "::"))]); ok { // It is URN::ID.
		namespace = own.(resource.PropertyValue)
	}
	metadata.ObjectValue()["namespace"] = namespace
}

// plain converts value for JSON. A secret keeps its shape and loses its values.
func (r *recorder) plain(value resource.PropertyValue, secret bool) any {
	switch {
	case value.IsSecret():
		return r.plain(value.SecretValue().Element, !r.reveal)
	case value.IsComputed() || value.IsOutput():
		return Unresolved
	case value.IsArray():
		items := []any{}
		for _, item := range value.ArrayValue() {
			items = append(items, r.plain(item, secret))
		}
		return items
	case value.IsObject():
		entries := map[string]any{}
		for key, entry := range value.ObjectValue() {
			entries[string(key)] = r.plain(entry, secret)
		}
		return entries
	case secret:
		return Masked
	default:
		return value.V
	}
}

func outputText(result internals.UnsafeAwaitOutputResult, reveal bool) string {
	if !result.Known {
		return Unresolved
	}
	if result.Secret && !reveal {
		return Masked
	}
	encoded, err := json.Marshal(result.Value)
	if err != nil {
		return fmt.Sprintf("%T", result.Value)
	}
	var text string
	if json.Unmarshal(encoded, &text) == nil {
		return text
	}
	return string(encoded)
}

// warningLog records warnings instead of printing them.
type warningLog struct {
	pulumi.Log
	recorder *recorder
}

func (l warningLog) Warn(message string, _ *pulumi.LogArgs) error {
	l.recorder.mutex.Lock()
	defer l.recorder.mutex.Unlock()
	l.recorder.warnings = append(l.recorder.warnings, message)
	return nil
}
