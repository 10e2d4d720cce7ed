// Package releases reads the history of a workload and rolls it back, with a kubeconfig and without Pulumi.
//
// Each Deployment, StatefulSet and DaemonSet of this library has its last ten releases in the ConfigMap
// <name>-<kind>-history. [Client.History] and [Client.Status] read that.
//
// [Client.Rollback] also pins the workload: `pulumi up` then leaves it alone until its release changes, or until
// [Client.Unpin]. It needs to get, list, watch and patch the workload and its Services, to get, list and patch ConfigMaps,
// to list and watch pods and their revisions, and to get what the old pod reads, such as its Secrets.
//
// [Client.Promote] and [Client.Abort] answer an update that is under way. They need to get the workload, and to get and patch
// ConfigMaps. Abort and Rollback also remove a canary that an update has left, with the permissions that its steps needed.
package releases
