package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/redact"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/verdict"
)

// recordPoll is how often a sync record is read while it cannot be watched.
const recordPoll = 2 * time.Second

var errNoKind = errors.New("the cluster has no kind")

// WaitForCondition returns nil once the object has the condition at its
// current generation. That is told by the condition's observedGeneration, or
// else by status.observedGeneration; for an object with neither, see
// [Condition.TrustUnknownGeneration]. The opposite status is no failure, since
// conditions are False while work is under way. A kind that the cluster does
// not serve yet is waited for during [Options.Grace].
//
// Otherwise it returns an [*Error], or a plain error for invalid arguments.
// Of the options, those about pods do not apply.
func (w *Waiter) WaitForCondition(ctx context.Context, condition Condition, opts Options) error {
	about := subject{kind: condition.Kind, namespace: condition.Namespace, name: condition.Name}
	return w.run(ctx, about, condition.validate(), opts, func(ctx context.Context, w *wait) error {
		return w.forCondition(ctx, condition)
	})
}

func (w *wait) forCondition(ctx context.Context, c Condition) error {
	w.kindGrace = w.opts.Grace
	var resource schema.GroupVersionResource
	err := w.retry(ctx, func() (err error) {
		resource, err = w.resolve(ctx, c)
		return err
	})
	if err != nil {
		return err
	}
	w.subject.resource = resource.GroupResource().String()
	kind := cluster.Untyped{Resource: resource, Kind: c.Kind}
	own := w.open(cluster.Source{Resource: kind, Namespace: c.Namespace}, cluster.Named(c.Name))
	w.openEvents(verdict.WarningEvents)

	var record *cluster.View
	var timers verdict.GraceTimers
	wanted := verdict.Condition{Generation: c.Generation, Type: c.Type, Status: c.Status, TrustUnknownGeneration: c.TrustUnknownGeneration}
	return w.follow(ctx, []*cluster.View{own}, func(ctx context.Context, objects []metav1.Object) (verdict.Assessment, error) {
		var found metav1.Object
		if len(objects) > 0 {
			found = objects[0]
		} else if c.UID == "" {
			return verdict.Assessment{Status: "waiting for it to be created"}, nil
		}
		if gone := verdict.Absence(found, c.UID); gone != "" {
			return verdict.Failure(verdict.NotFound, gone), nil
		}
		object := found.(*unstructured.Unstructured)
		c.UID, w.subject.uid = object.GetUID(), object.GetUID()

		conditions := syncstatus.OtherConditions(object)
		if c.Type == syncstatus.ConditionType {
			if record == nil {
				// The status may be in a ConfigMap, whose changes the object's own watch does not see.
				name := syncstatus.RecordOf(object)
				record = w.open(cluster.Source{Resource: cluster.ConfigMaps, Namespace: name.Namespace}, cluster.Named(name.Name))
			}
			var err error
			if conditions, err = syncstatus.Conditions(ctx, w.getRecord, object, w.conn.Now()); err != nil {
				return verdict.Assessment{}, err
			}
		}
		now := w.conn.Now()
		a := wanted.Assess(object, conditions, w.opts.Grace)
		timers.Apply(&a, now)
		a.Status = verdict.Join(redact.Own(a.Status, maxMessage), w.masker(nil).Quote(a.StatusDetail, maxMessage))
		if record != nil && record.Err() != nil {
			a.RecheckAt(now.Add(recordPoll))
		}
		return a, nil
	})
}

func (w *wait) getRecord(ctx context.Context, name types.NamespacedName) (*unstructured.Unstructured, error) {
	record := &unstructured.Unstructured{}
	return record, w.conn.Do(ctx, cluster.Request{Resource: syncstatus.Records, Namespace: name.Namespace, Name: name.Name}, record)
}

// resolve finds the resource that serves a kind.
func (w *wait) resolve(ctx context.Context, c Condition) (schema.GroupVersionResource, error) {
	version := schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupVersion()
	var served metav1.APIResourceList
	err := w.conn.Do(ctx, cluster.Request{Resource: version.WithResource("")}, &served)
	if err != nil && cluster.Code(err) != http.StatusNotFound {
		return schema.GroupVersionResource{}, err
	}
	for _, r := range served.APIResources {
		switch {
		case r.Kind != c.Kind || strings.Contains(r.Name, "/"):
		case r.Namespaced && c.Namespace == "":
			return schema.GroupVersionResource{}, fmt.Errorf("a %s lives in a namespace: set Condition.Namespace", c.Kind)
		case !r.Namespaced && c.Namespace != "":
			return schema.GroupVersionResource{}, fmt.Errorf("a %s is cluster-scoped: leave Condition.Namespace empty", c.Kind)
		default:
			return version.WithResource(r.Name), nil
		}
	}
	return schema.GroupVersionResource{}, fmt.Errorf(
		"%w %s in %s: check the spelling, and that its CustomResourceDefinition is installed", errNoKind, c.Kind, c.APIVersion)
}
