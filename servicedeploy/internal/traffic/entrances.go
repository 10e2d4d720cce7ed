package traffic

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/steps"
)

// Entrances remembers how the Ingresses and routes of a service were before this update. They change once its release
// has passed, and must change back if its group then fails.
type Entrances struct {
	mutex   sync.Mutex
	earlier []entrance
}

// entrance has the earlier values of the fields that were changed.
type entrance struct {
	object *session.Object
	fields session.Fields
}

// Note is the last step before a write. It leaves out an object with a secret, which an amendment would note down in plain text.
func (e *Entrances) Note(ctx context.Context, s session.Session, w steps.Write) error {
	if w.Preview || w.Creates() || w.HasSecrets {
		return nil
	}
	object, err := session.Decode[session.Object](w.Stored)
	if err != nil {
		return err
	}
	return e.change(ctx, s, object, func(live *session.Object) (session.Fields, error) {
		fields := session.Original(live)
		for _, path := range differences(w.SentBefore, w.Sent) {
			fields[path] = nil
		}
		return fields, nil
	})
}

// Reapply gives objects the program's values again, where an earlier update has taken them back.
func (e *Entrances) Reapply(ctx context.Context, s session.Session, objects []*session.Object) (err error) {
	for _, object := range objects {
		err = errors.Join(err, e.change(ctx, s, object, func(live *session.Object) (_ session.Fields, err error) {
			if session.IsAmended(live) {
				_, err = session.PutBack(ctx, s, object, nil)
			}
			return session.Original(live), err
		}))
	}
	return err
}

// change remembers the live values of the fields that edit names.
func (e *Entrances) change(
	ctx context.Context, s session.Session, object *session.Object, edit func(live *session.Object) (session.Fields, error),
) error {
	return s.Precaution(ctx, "read the "+session.Describe(object), func() error {
		tree, err := session.Alike[session.Tree](s, object).Get(ctx, object.Name)
		if err != nil {
			return session.IgnoreNotFound(err)
		}
		live, _ := session.Decode[session.Object](*tree) // The API server has validated it.
		fields, err := edit(live)
		for path := range fields {
			fields[path] = session.Field(*tree, path)
		}
		e.mutex.Lock()
		defer e.mutex.Unlock()
		if len(fields) > 0 {
			e.earlier = append(e.earlier, entrance{object, fields})
		}
		return err
	})
}

// differences returns the paths of the spec's fields and of the user's annotations that a and b do not share.
func differences(a, b session.Tree) (paths []string) {
	for _, parent := range []string{"/spec", "/metadata/annotations"} {
		for _, tree := range []session.Tree{a, b} {
			entries, _ := session.Field(tree, parent).(session.Tree)
			for key := range entries {
				path := parent + "/" + strings.ReplaceAll(key, "/", "~1")
				if !stored.LibraryLabel(key) && !reflect.DeepEqual(session.Field(a, path), session.Field(b, path)) {
					paths = append(paths, path)
				}
			}
		}
	}
	return paths
}

// Changed reports whether Restore has anything to do.
func (e *Entrances) Changed() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return len(e.earlier) > 0
}

// Restore puts the earlier values in force.
func (e *Entrances) Restore(ctx context.Context, s session.Session) (err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, each := range e.earlier {
		_, failure := session.Amend(ctx, s, each.object, each.fields)
		err = errors.Join(err, failure)
	}
	e.earlier = nil
	return err
}
