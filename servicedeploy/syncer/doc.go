// Package syncer re-checks things on a period or a cron schedule, and records when it did and when it
// will next.
//
// A [Spec] says when. [Watch] reads it from the annotations of every object of a kind; a [Loop] is given
// its items instead. Both call a [Func] when an item is due, and keep the outcome as a [Status]: the
// SYNCHRONIZED condition, which a stack can wait for.
//
// Package [github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift] has a Func that
// finds and repairs drift in a Pulumi stack. Package
// [github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/leader] lets several replicas
// take turns.
package syncer
