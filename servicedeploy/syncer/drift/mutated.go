package drift

import (
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// withoutMutations returns the step without the fields that a webhook changed as Pulumi wrote them: the
// program still sends what it sent then, and the cluster still has what it answered. Writing them again
// would change nothing. inState is the step in the preview without a refresh.
func withoutMutations(s, inState step) step {
	if len(s.fields) == 0 || inState.sent == nil {
		return s
	}
	s.fields = slices.DeleteFunc(slices.Clone(s.fields), func(path string) bool {
		return slices.Contains(inState.fields, path) && sameAt(path, inState.sent, inState.desired) && sameAt(path, inState.live, s.live)
	})
	if len(s.fields) == 0 {
		s.op = apitype.OpSame
	}
	return s
}

// sameAt reports whether two objects are known to agree at path.
func sameAt(path string, a, b any) bool {
	keys, err := resource.ParsePropertyPath(path)
	for _, key := range keys {
		if opaque(a) || opaque(b) {
			return false
		}
		a, b = child(a, key), child(b, key)
	}
	return err == nil && !opaque(a) && reflect.DeepEqual(a, b)
}

func child(value, key any) any {
	if name, ok := key.(string); ok {
		return field(value, name)
	}
	if items, _ := value.([]any); key.(int) < len(items) {
		return items[key.(int)]
	}
	return nil
}
