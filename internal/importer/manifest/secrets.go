package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// oneLine matches a value that survives being typed at a prompt.
var oneLine = regexp.MustCompile(`^[[:graph:]]([[:print:]]*[[:graph:]])?$`)

// dropValues leaves a Secret its keys, with empty values: under stringData if the value is one line of text, and else under data.
func (s *Set) dropValues(o *Object) error {
	values := map[string]string{}
	for _, field := range []string{"data", "stringData"} { // The second wins.
		entries, isMap := o.Object[field].(map[string]any)
		if !isMap && o.Object[field] != nil {
			return fmt.Errorf("its %s is not a map", field)
		}
		for key, entry := range entries {
			if len(validation.IsConfigMapKey(key)) > 0 {
				return errors.New("a key has other characters than letters, digits, -, _ and .; correct it")
			}
			values[key], _ = entry.(string)
			if decoded, err := base64.StdEncoding.DecodeString(values[key]); field == "data" && err == nil {
				values[key] = string(decoded)
			}
		}
		delete(o.Object, field)
	}
	for field := range o.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, field) {
			return errors.New("it has a field that no Secret has; check that its keys are indented under data or stringData")
		}
	}
	for key, value := range values {
		field := "data"
		if oneLine.MatchString(value) {
			field = "stringData"
		}
		if err := unstructured.SetNestedField(o.Object, "", field, key); err != nil {
			return err
		}
		// Some tools keep a copy of the object in an annotation.
		for name, text := range o.GetAnnotations() {
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			if value != "" && (strings.Contains(text, value) || strings.Contains(text, encoded) || strings.Contains(text, `ata":`)) {
				unstructured.RemoveNestedField(o.Object, "metadata", "annotations", name)
				s.Notef(o, "The annotation %s is left out, since it may hold a value.", name)
			}
		}
	}
	return nil
}

// holdsSecret reports whether a Secret with values is nested in the object, as in an OpenShift template.
func (o *Object) holdsSecret() (found bool) {
	for _, field := range o.Object {
		WalkMaps(field, func(inner map[string]any) {
			found = found || inner["kind"] == "Secret" && (inner["data"] != nil || inner["stringData"] != nil)
		})
	}
	return found
}
