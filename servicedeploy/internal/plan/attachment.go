package plan

import "slices"

// Attachment is something optional that a service has, such as an Ingress or an autoscaler.
type Attachment interface {
	// phase says when attach runs, and so for which kinds.
	phase() phase
	attach(r *renderer)
}

type phase int

const (
	// beforePod may still change the pod.
	beforePod phase = iota
	// afterPod sees the finished pod, of any kind.
	afterPod
	// withReplicas is for a workload that has a replica count.
	withReplicas
	// withService follows the Service, in a workload that keeps running.
	withService
)

// named is an Attachment that a service may have several of.
type named interface{ name() string }

// Attach gives the service an attachment, in place of any earlier one of its type and name.
func Attach[A Attachment](d *Definition, attachment A) {
	d.attachments = append(slices.DeleteFunc(slices.Clone(d.attachments), func(other Attachment) bool {
		_, alike := other.(A)
		earlier, hasName := other.(named)
		return alike && (!hasName || earlier.name() == Attachment(attachment).(named).name())
	}), attachment)
}

// Detach removes the attachment of type A.
func Detach[A Attachment](d *Definition) {
	d.attachments = slices.DeleteFunc(slices.Clone(d.attachments), func(a Attachment) bool { _, is := a.(A); return is })
}

// Attached returns the attachment of type A, or nil.
func Attached[A Attachment](d *Definition) *A {
	for _, attachment := range d.attachments {
		if found, is := attachment.(A); is {
			return &found
		}
	}
	return nil
}

func (r *renderer) attach(now phase) {
	for _, attachment := range r.def.attachments {
		if attachment.phase() == now {
			attachment.attach(r)
		}
	}
}
