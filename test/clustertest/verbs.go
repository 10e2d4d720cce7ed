package clustertest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// answer serves every verb but watch.
func (s *Server) answer(r Request) (any, *apierrors.StatusError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(r)
	switch {
	case r.Resource == "":
		return metav1.APIResourceList{APIResources: s.kinds}, nil
	case r.Verb == "list":
		return object{"metadata": object{"resourceVersion": strconv.Itoa(len(s.history))}, "items": found}, nil
	case r.Verb == "create" || r.Verb == "apply" && len(found) == 0:
		return s.create(r)
	case len(found) == 0:
		return nil, apierrors.NewNotFound(r.groupResource(), r.Name)
	case r.Verb == "get":
		return found[0], nil
	case r.Verb == "delete":
		return s.delete(r, found[0])
	case r.Verb == "patch" || r.Verb == "apply":
		return s.patch(r, found[0])
	default:
		return nil, apierrors.NewMethodNotSupported(r.groupResource(), r.Verb)
	}
}

func (r Request) groupResource() schema.GroupResource {
	return schema.GroupResource{Resource: r.Resource}
}

func (s *Server) create(r Request) (object, *apierrors.StatusError) {
	var o object
	if err := utiljson.Unmarshal([]byte(r.Body), &o); err != nil || o == nil {
		return nil, apierrors.NewBadRequest("the body is not an object")
	}
	m, serial := o.meta(), strconv.Itoa(len(s.history)+1)
	r.Name = cmp.Or(r.Name, m.GetName(), m.GetGenerateName()+serial)
	if len(s.find(r)) > 0 {
		return nil, apierrors.NewAlreadyExists(r.groupResource(), r.Name)
	}
	m.SetName(r.Name)
	m.SetNamespace(r.Namespace)
	m.SetUID(types.UID("uid-" + serial))
	m.SetGeneration(1)
	m.SetCreationTimestamp(metav1.Now())
	s.record(r.Resource, watch.Added, o)
	return o, nil
}

func (s *Server) patch(r Request, old object) (object, *apierrors.StatusError) {
	var o object
	data, err := patched(old, types.PatchType(r.Header.Get("Content-Type")), []byte(r.Body))
	if err == nil {
		err = utiljson.Unmarshal(data, &o)
	}
	if err != nil {
		return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity,
			r.Verb, r.groupResource(), r.Name, err.Error(), 0, false)
	}
	was, m := old.meta(), o.meta()
	if version := m.GetResourceVersion(); version != "" && version != was.GetResourceVersion() || m.GetUID() != was.GetUID() {
		return nil, apierrors.NewConflict(r.groupResource(), r.Name, errors.New("the object has been modified"))
	}
	if !equality.Semantic.DeepEqual(o["spec"], old["spec"]) {
		m.SetGeneration(was.GetGeneration() + 1)
	}
	s.record(r.Resource, watch.Modified, o)
	return o, nil
}

func patched(old object, how types.PatchType, patch []byte) ([]byte, error) {
	data, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	if how != types.JSONPatchType {
		return jsonpatch.MergePatch(data, patch)
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	return operations.Apply(data)
}

func (s *Server) delete(r Request, old object) (object, *apierrors.StatusError) {
	var options metav1.DeleteOptions
	if err := json.Unmarshal([]byte(cmp.Or(r.Body, "{}")), &options); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if p := options.Preconditions; p != nil && p.UID != nil && *p.UID != old.meta().GetUID() {
		return nil, apierrors.NewConflict(r.groupResource(), r.Name, errors.New("the UID in the precondition does not match"))
	}
	s.record(r.Resource, watch.Deleted, old.meta().DeepCopy().Object)
	return old, nil
}
