// Package registered records all that a program tells the engine, for golden files. Unlike those of
// deploytest, its mocks answer with the identity and the managed fields that a cluster gives an object.
package registered

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
)

const project, stack = "project", "test"

// Resource is one registration.
type Resource struct {
	// ID is the URN without the stack and the project.
	ID      string
	Type    string
	Inputs  resource.PropertyMap
	request *pulumirpc.RegisterResourceRequest
}

// Run runs program as an update, with the project's own config, and returns its resources sorted by ID.
func Run(t testing.TB, program pulumi.RunFunc, config map[string]string) []Resource {
	t.Helper()
	cluster := &mocks{resources: map[string]Resource{}}
	require.NoError(t, pulumi.RunErr(program, pulumi.WithMocks(project, stack, cluster), func(info *pulumi.RunInfo) {
		info.Config = map[string]string{}
		for key, value := range config {
			info.Config[project+":"+key] = value
		}
	}))
	require.NotEmpty(t, cluster.resources)
	return slices.SortedFunc(maps.Values(cluster.resources), func(a, b Resource) int { return strings.Compare(a.ID, b.ID) })
}

type mocks struct {
	mutex     sync.Mutex
	resources map[string]Resource
}

func (*mocks) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) { return args.Args, nil }

func (m *mocks) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	id := args.TypeToken + "::" + args.Name
	if parent := resource.URN(args.RegisterRPC.GetParent()); parent != "" && parent.QualifiedType() != resource.RootStackType {
		id = string(parent.QualifiedType()) + "$" + id
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.resources[id] = Resource{ID: id, Type: args.TypeToken, Inputs: args.Inputs, request: args.RegisterRPC}

	outputs := args.Inputs.Copy()
	if strings.HasPrefix(args.TypeToken, "kubernetes:") {
		outputs["metadata"] = resource.NewProperty(liveMetadata(args))
	}
	return args.Name + "-id", outputs, nil
}

func liveMetadata(args pulumi.MockResourceArgs) resource.PropertyMap {
	write := func(manager, operation, time string) map[string]any {
		return map[string]any{"manager": manager, "operation": operation, "time": time}
	}
	metadata := resource.NewPropertyMapFromMap(map[string]any{
		"name":       args.Name + "-00000000",
		"namespace":  "default",
		"uid":        "uid-of-" + args.Inputs["kind"].StringValue() + "-" + args.Name,
		"generation": 7,
		// The times differ, so that a golden file shows whose write counts.
		"managedFields": []any{
			write("pulumi-kubernetes", "Update", "2026-01-01T01:00:00Z"),
			write("pulumi-kubernetes-00000000", "Apply", "2026-01-01T02:00:00Z"),
			write("servicedeploy-handover", "Apply", "2026-01-01T03:00:00Z"),
			write("kube-controller-manager", "Update", "2026-01-01T04:00:00Z"),
		},
	})
	if given := args.Inputs["metadata"]; given.IsObject() {
		maps.Copy(metadata, given.ObjectValue())
	}
	return metadata
}
