package suspend

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FakeCluster serves Deployments that have no pods. It ignores namespaces and selectors.
type FakeCluster struct {
	*httptest.Server

	mu          sync.Mutex
	deployments map[string]*object
	// intercept sees each request first, under the lock, and reports whether it has answered.
	intercept func(http.ResponseWriter, *http.Request) bool
}

// StartFakeCluster serves one Deployment for each name, with that many replicas.
func StartFakeCluster(replicas map[string]int32) *FakeCluster {
	c := &FakeCluster{deployments: map[string]*object{}}
	for name, count := range replicas {
		o := scalable(count)
		o.Metadata.Namespace, o.Metadata.Name = "shop", name
		c.deployments[name] = o
	}
	c.Server = httptest.NewServer(http.HandlerFunc(c.serve))
	return c
}

func (c *FakeCluster) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.intercept != nil && c.intercept(w, r) {
		return
	}
	name, group := path.Base(r.URL.Path), resources[Deployment].GVR().GroupResource()
	if path.Base(path.Dir(r.URL.Path)) != "deployments" {
		items := []*object{}
		if name == "deployments" {
			for _, o := range c.deployments {
				items = append(items, o)
			}
		}
		reply(w, http.StatusOK, map[string]any{"kind": "List", "items": items})
		return
	}

	o := c.deployments[name]
	if o == nil {
		refuse(w, apierrors.NewNotFound(group, name))
		return
	}
	if r.Method == http.MethodPatch {
		var p patch
		if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
			refuse(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		if version := p.Metadata.ResourceVersion; version != "" && version != o.Metadata.ResourceVersion {
			refuse(w, apierrors.NewConflict(group, name, errors.New("the object has been modified")))
			return
		}
		apply(o, &p)
	}
	reply(w, http.StatusOK, o)
}

func apply(o *object, p *patch) {
	for key, value := range p.Metadata.Annotations {
		delete(o.Metadata.Annotations, key)
		if value != nil {
			metav1.SetMetaDataAnnotation(&o.Metadata, key, *value)
		}
	}
	if p.Spec.Replicas != nil {
		o.Spec.Replicas = *p.Spec.Replicas
	}
	if p.Spec.Suspend != nil {
		o.Spec.Suspend = *p.Spec.Suspend
	}
	version, _ := strconv.Atoi(o.Metadata.ResourceVersion)
	o.Metadata.ResourceVersion = strconv.Itoa(version + 1)
}

func scale(o *object, replicas int32) {
	apply(o, &patch{Spec: patchSpec{Replicas: &replicas}})
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.Kind, status.APIVersion = "Status", "v1"
	reply(w, int(status.Code), status)
}

func reply(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}
