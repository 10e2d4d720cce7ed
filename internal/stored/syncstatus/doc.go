// Package syncstatus stores and reads the SYNCHRONIZED condition.
//
// The condition is a standard Kubernetes one with three more fields, all RFC 3339 and all optional:
// lastSyncTime, lastSuccessTime and nextSyncTime. It lives in one or both of two places.
//
// A custom resource has it in status.conditions, written through the status subresource.
//
// A record is a ConfigMap labelled servicedeploy/sync-status=true, with the condition as JSON under the
// key "condition". An object's record is named servicedeploy-sync-<uid>, is owned by the object, and is
// in the object's namespace, or in "default" for an object that has none. There is a record for:
//
//   - Kubernetes' own kinds. The object is never written: an annotation would raise a Deployment's
//     generation and show up in a Pulumi refresh, and their status has no room for the times.
//   - A custom resource with no status subresource, or whose schema drops part of the condition.
//   - Something that is no object, such as a stack. That record has no owner and stands for itself:
//     reading the conditions of the ConfigMap gives the condition that it holds.
//
// Neither place changes metadata.generation, so observedGeneration compares with it directly. It is 0
// for kinds that keep no generation.
package syncstatus
