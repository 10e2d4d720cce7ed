//go:build e2e

package stack

import (
	"bytes"
	"net/http"
	"path"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// generatedManager matches the field manager that the provider makes up at each create, and keeps
// in the resource's state for its updates.
var generatedManager = regexp.MustCompile(`^pulumi-kubernetes-[0-9a-f]{8}$`)

func (s *Stack) imitates() bool {
	s.t.Helper()
	return !s.settings.noImitation && ProviderUpserts(s.t)
}

// imitateCreate turns the apply with which an old provider creates an object into the plain create
// of 4.29 and later. The API server then records the same managed fields, and refuses an object
// that exists. Updates need nothing: both versions take those fields over in the same way.
//
// A request does not say whether it is for a Patch resource, which must stay an apply. So whatever
// names its field manager with pulumi.com/patchFieldManager, as the library's patches do, is left alone.
func (s *Stack) imitateCreate(r *http.Request) error {
	query := r.URL.Query()
	manager := query.Get("fieldManager")
	if r.Header.Get("Content-Type") != string(types.ApplyPatchType) ||
		!strings.HasPrefix(r.UserAgent(), "pulumi-kubernetes/") || !generatedManager.MatchString(manager) {
		return nil
	}
	state, err := s.checkpoint()
	if err != nil || bytes.Contains(state, []byte(manager)) {
		return err
	}
	query.Set("fieldManager", "pulumi-kubernetes")
	query.Del("force")
	query.Del("fieldValidation")
	r.Method, r.URL.Path, r.URL.RawPath, r.URL.RawQuery = http.MethodPost, path.Dir(r.URL.Path), "", query.Encode()
	r.Header.Set("Content-Type", "application/yaml")
	return nil
}
