// Package steps has the work around Pulumi's write of one object, such as the handover of a replica count.
package steps

import (
	"context"
	"reflect"
	"slices"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// Write is one create or update of an object.
type Write struct {
	// Sent is the object in the program, and SentBefore is nil unless this is an update.
	Sent, SentBefore session.Tree
	// Stored is the object as the server last returned it. It is nil before a create.
	Stored session.Tree
	// Of a workload, Public and PublicBefore have the texts in Sent and SentBefore that are not secret.
	Public, PublicBefore []string
	SpecHasSecrets       bool
	// HasSecrets says that Sent or SentBefore has a secret anywhere.
	HasSecrets bool
	// Preview says that nothing will be written. Unknown values are nil then.
	Preview bool
}

// Creates reports whether the write makes a new object.
func (w Write) Creates() bool { return w.SentBefore == nil }

// Manager is the field manager with which the provider applies the object. It is empty under client-side apply.
func (w Write) Manager() string {
	if manager, _ := w.Stored["__fieldManager"].(string); manager != session.Creator {
		return manager
	}
	return ""
}

// Changes reports whether the write sends something else than the last one did, at one of the paths.
func (w Write) Changes(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		return !reflect.DeepEqual(session.Field(w.Sent, path), session.Field(w.SentBefore, path))
	})
}

// ChangesPods reports whether the write makes other pods than the last one did.
func (w Write) ChangesPods() bool {
	return w.Changes(session.TemplatePath, "/spec/jobTemplate"+session.TemplatePath)
}

// Step runs before or after a write. Its error fails the update.
type Step func(context.Context, session.Session, Write) error

// Steps are what one object needs around its writes. Only those before a write run in a preview.
type Steps struct{ BeforeWrite, AfterWrite []Step }

// And returns s followed by more.
func (s Steps) And(more Steps) Steps {
	return Steps{slices.Concat(s.BeforeWrite, more.BeforeWrite), slices.Concat(s.AfterWrite, more.AfterWrite)}
}

// Run runs steps up to the first error.
func Run(ctx context.Context, s session.Session, w Write, steps ...Step) error {
	for _, step := range steps {
		if err := step(ctx, s, w); err != nil {
			return err
		}
	}
	return nil
}

// Mutated reports whether something like a webhook changed the spec that was sent.
func (w Write) Mutated() bool { return !covers(w.Stored["spec"], w.Sent["spec"]) }

// covers reports whether kept has everything that was sent, comparing lists by position as the provider does.
func covers(kept, sent any) bool {
	switch sent := sent.(type) {
	case session.Tree:
		entries, _ := kept.(session.Tree)
		for key, entry := range sent {
			if !covers(entries[key], entry) {
				return false
			}
		}
		return true
	case []any:
		items, _ := kept.([]any)
		return len(items) >= len(sent) && slices.EqualFunc(items[:len(sent)], sent, covers)
	default:
		return sent == nil || kept == sent || kept == nil && reflect.ValueOf(sent).IsZero()
	}
}
