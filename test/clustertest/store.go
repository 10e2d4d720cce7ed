package clustertest

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// change is one entry of the history, in the form of a watch event.
type change struct {
	resource string
	Type     watch.EventType `json:"type"`
	Object   object          `json:"object"`
}

// object is an Unstructured that needs no kind.
type object map[string]any

func (o object) meta() *unstructured.Unstructured { return &unstructured.Unstructured{Object: o} }

// Put stores a copy of an object as it is, as a controller would. One without a namespace is in all of them.
func (s *Server) Put(resource string, value metav1.Object) { s.store(resource, watch.Modified, value) }

// Remove deletes an object. Watches see value as its final state.
func (s *Server) Remove(resource string, value metav1.Object) {
	s.store(resource, watch.Deleted, value)
}

// Load decodes a stored object into a struct, without a request. It returns false if there is none.
func (s *Server) Load(resource, namespace, name string, into any) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.find(Request{Resource: resource, Namespace: namespace, Name: name})
	return len(found) > 0 && assert.NoError(s.t, convert(found[0], into))
}

func (s *Server) store(resource string, how watch.EventType, value metav1.Object) {
	var o object
	if assert.NoError(s.t, convert(value, &o)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.record(resource, how, o)
	}
}

func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, into)
}

// record and find need mu locked.
func (s *Server) record(resource string, how watch.EventType, o object) {
	o.meta().SetResourceVersion(strconv.Itoa(len(s.history) + 1))
	s.history = append(s.history, change{resource, how, o})
	close(s.grown)
	s.grown = make(chan struct{})
}

func (s *Server) find(r Request) []object {
	latest := map[string]change{}
	for _, c := range s.history {
		latest[path.Join(c.resource, c.Object.meta().GetNamespace(), c.Object.meta().GetName())] = c
	}
	var found []object
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		if c := latest[key]; c.Type != watch.Deleted && r.selects(c) {
			found = append(found, c.Object)
		}
	}
	return found
}

func (r Request) selects(c change) bool {
	m := c.Object.meta()
	byLabel, err := labels.Parse(r.Query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(r.Query.Get("fieldSelector"))
	if err != nil || fieldErr != nil {
		return false
	}
	values := fields.Set{}
	for _, term := range byField.Requirements() {
		values[term.Field], _, _ = unstructured.NestedString(c.Object, strings.Split(term.Field, ".")...)
	}
	return byField.Matches(values) && byLabel.Matches(labels.Set(m.GetLabels())) && c.resource == r.Resource &&
		(r.Name == "" || r.Name == m.GetName()) && (r.Namespace == "" || m.GetNamespace() == "" || r.Namespace == m.GetNamespace())
}

func (s *Server) watch(ctx context.Context, w http.ResponseWriter, r Request) {
	end := time.After(time.Minute)
	next, err := strconv.Atoi(r.Query.Get("resourceVersion"))
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	for {
		s.mu.Lock()
		history, grown := s.history, s.grown
		s.mu.Unlock()
		for ; next < len(history); next++ {
			if r.selects(history[next]) {
				_ = json.NewEncoder(w).Encode(history[next])
			}
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-grown:
		case <-end:
			return
		case <-ctx.Done():
			return
		}
	}
}
