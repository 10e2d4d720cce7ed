package stored

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Job is what a component remembers of its Job. It is stored as a secret if it has a Definition.
type Job struct {
	// Attempt goes up when a Job that has not changed must run again. Until it has, the rest is empty.
	Attempt   int    `json:"attempt,omitempty"`
	UID       string `json:"uid,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Definition is a digest of the program's fields that make the Job run again, and Form is how the Job holds them.
	Definition string  `json:"definition,omitempty"`
	Form       JobForm `json:"form,omitempty"`
	// Extras is a digest of the Job's other fields.
	Extras string `json:"extras,omitempty"`
	// Paused says that it is suspended and has work left.
	Paused bool `json:"paused,omitempty"`
}

// JobForm says whether a Job differs from the program that it belongs to.
type JobForm string

// The forms.
const (
	// JobAltered was adopted, or changed by a webhook. Format 2 has a Definition only for such a Job.
	JobAltered JobForm = ""
	// JobExact is what the program gives.
	JobExact JobForm = "exact"
	// JobInline ran before format 3, and has Pulumi secrets in its own spec.
	JobInline JobForm = "inline"
)

// FirstUID identifies a Job, however often the gate has made it again.
func FirstUID(job *metav1.ObjectMeta) string {
	return cmp.Or(job.Annotations[FirstUIDAnnotation], string(job.UID))
}
