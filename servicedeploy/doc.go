// Package servicedeploy runs services on Kubernetes from a Pulumi program.
//
// [New] starts a builder. Chained calls change it and return it, and a final call
// registers a snapshot of it: [ServiceDeployment.Deploy], [ServiceDeployment.DeployAsStatefulSet],
// [ServiceDeployment.DeployAsDaemonSet], [ServiceDeployment.DeployAsJob] or
// [ServiceDeployment.DeployAsCronJob]. Misuse is collected while chaining. The final call returns
// all of it in one error, before anything is registered.
//
// Each result is a [pulumi.Resource] that counts as done only when its rollout is ready or its Job
// has completed. A release that cannot work fails within seconds with the reason and the
// container's last output. It stays failed until it is fixed, what depends on it is left alone,
// and the old pods keep serving.
//
// A [Group] runs the same definitions as separate Deployments or in one pod. [DeployGated] and
// [AwaitCondition] put the gate on resources that you declare yourself, and [AwaitRollout] on a
// workload that something else makes.
//
// Types named corev1, appsv1 and the like in the builder's calls are those of k8s.io/api. The
// fields of results are resources of Pulumi's Kubernetes SDK, whose packages have a p in front.
package servicedeploy
