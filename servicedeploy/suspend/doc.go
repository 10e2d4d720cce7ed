// Package suspend takes Deployments and StatefulSets to zero replicas, pauses CronJobs, and brings them
// back. It works from any Go program and does not import Pulumi.
//
//	client, err := suspend.NewClient(config)
//	...
//	results, err := client.SuspendAll(ctx, "preview-42", "app.kubernetes.io/part-of=shop", suspend.Options{})
//
// # What is stored
//
// The write that scales a workload to zero also saves its count in the annotation
// servicedeploy/suspended-replicas. The write that restores the count removes the annotation. A CronJob
// gets spec.suspend and the annotation servicedeploy/suspended: "true". The field manager is
// servicedeploy-suspend.
//
//	Found                              Suspend                  Resume
//	replicas above 0                   saves them, scales to 0  keeps them, drops a stale count
//	0 replicas and a saved count       keeps the first count    restores it
//	0 replicas and no saved count      saves 0                  ErrNoSavedCount
//	0 replicas and a bad saved count   leaves it                ErrNoSavedCount
//	a CronJob that is not paused       pauses it                drops a stale annotation
//	a CronJob paused by Suspend        leaves it                unpauses it
//	a CronJob paused by someone else   leaves it                leaves it paused
//	no such workload                   counts as suspended      an error
//
// So a suspend and a resume leave everything as it was, including what was off on purpose:
// [Result.Suspended] tells which workloads those are. [Options.FallbackReplicas] replaces a missing or
// bad count.
//
// A StatefulSet whose persistentVolumeClaimRetentionPolicy has whenScaled: Delete is refused, because
// going to zero would delete its data.
//
// # When a call is done
//
// Suspend returns when the workload's pods are gone, healthy or not. Pods that have already ended, such
// as evicted ones, do not count. For a CronJob it waits for running Jobs to finish, and does not stop
// them. Kubernetes stalls when it scales down an ordered StatefulSet that has several unready pods, so
// Suspend then deletes those pods itself, the last one first.
//
// Resume returns when package rollout finds the workload ready, so a crash loop is an early error with
// diagnostics. A CronJob is done at once; Kubernetes may then start the last run that it missed.
//
// A failed wait does not undo the write. Calling again is safe, and waits again.
//
// # Autoscalers and concurrent callers
//
// A HorizontalPodAutoscaler does nothing at zero replicas, and takes over again from the restored count.
// Autoscalers that scale up from zero, such as KEDA, must be paused by their own means.
//
// Each write applies only to the version that was read, and is worked out anew after a conflict, so any
// number of callers may run at once. A caller whose change is reversed while it waits gets
// [ErrReversed].
//
// # Permissions
//
// Callers need get, list and patch on deployments, statefulsets and cronjobs; list on replicasets and
// pods; delete on pods for a stalled StatefulSet; and, to resume, what package rollout needs.
package suspend
