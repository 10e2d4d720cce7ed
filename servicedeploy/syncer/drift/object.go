package drift

import "github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

// field returns the value at path in decoded JSON, or nil.
func field(value any, path ...string) any {
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func text(value any, path ...string) string {
	s, _ := field(value, path...).(string)
	return s
}

func managedFields(object map[string]any) []any {
	entries, _ := field(object, "metadata", "managedFields").([]any)
	return entries
}

// opaque reports whether value is Pulumi's placeholder for a secret or an unknown value, which cannot be compared.
func opaque(value any) bool {
	return value == sig.UnknownStringValue || value == "[secret]" || field(value, sig.Key) != nil
}
