// Package podbuilder describes a pod: its containers, their environment and probes, and its
// volumes. Package servicedeploy builds on it. Used alone, it gives the spec of a Deployment, Job
// or CronJob that you declare yourself.
//
// Chained calls change the builder and return it. Misuse is collected, and the call that returns
// a spec reports all of it at once. Each output stays in its own field, so a preview shows
// everything that is known.
//
// A pod gets 60 seconds to stop and the RuntimeDefault seccomp profile. Its containers always pull
// their image, and report their last log lines as their termination message when they fail.
//
// The edit functions, tolerations and volume sources take types from k8s.io/api/core/v1.
package podbuilder
