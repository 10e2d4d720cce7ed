// Package servicedeploy runs services on Kubernetes from a Pulumi program. Most services need only these calls:
//
//   - [New] starts a builder, with the service's name and image.
//   - [ServiceDeployment.InNamespace] says where it runs.
//   - [ServiceDeployment.WithPort] says what it listens on.
//   - [ServiceDeployment.WithEnv] sets a variable.
//   - [ServiceDeployment.WithSecret] sets one from a Secret.
//   - [ServiceDeployment.WithHealthCheck] says how to tell that it works.
//   - [ServiceDeployment.WithResources] gives it CPU and memory.
//   - [ServiceDeployment.WithReplicas] sets the number of pods.
//   - [ServiceDeployment.WithIngress] lets requests in from outside.
//   - [ServiceDeployment.WithRollback] goes back after a failed release.
//   - [ServiceDeployment.DependsOn] holds it back until a migration or another service is done.
//   - [ServiceDeployment.Deploy] is the final call, which registers it with Pulumi.
//
// Chained calls change the builder and return it. The final call reports all their mistakes in one
// error, before anything is registered.
//
// Its result is a [pulumi.Resource] that counts as done only when the rollout is ready, or the Job has
// completed. That wait is called the gate. A release that cannot work fails it within seconds, with the
// reason and the container's last output, and whatever depends on the service is left alone.
//
// # The other calls, by topic
//
// All are methods of [ServiceDeployment]. The example under a linked one shows the topic.
//
//   - Shared defaults: [ServiceDeployment.With], Clone.
//   - Names and labels: [ServiceDeployment.AdoptExisting], WithLogicalName, WithAutoNaming, WithLabels, WithAnnotations,
//     WithPodAnnotations, WithSelector. [LeaveHelm] goes with AdoptExisting.
//   - The main container: WithCommand, WithArgs, WithPullPolicy, WithPostStart, WithPreStop, WithTerminationGrace,
//     WithImagePullSecret.
//   - Variables: WithEnvMap, WithFieldEnv, WithConditionalSecret, WithSecretEnv, WithConfig, WithConfigEnv, WithoutServiceLinks.
//   - Files: WithSecretFile, WithSecretFiles, WithConfigFile, WithConfigFiles, WithFileMode.
//   - Volumes: [ServiceDeployment.WithStorage], WithVolume, WithMount, WithReadOnlyMount, WithSubPathMount.
//   - Other containers: WithSidecar, WithNativeSidecar, WithInitContainer.
//   - Probes: WithReadinessProbe, WithLivenessProbe, WithStartupProbe, WithProbePort.
//   - Ports: AsWorker, WithPortName, WithAppProtocol, WithExtraPort, WithExtraUDPPort, WithHostPort.
//   - Services: [ServiceDeployment.WithExtraService], WithServicePort, WithServiceType, WithNodePort, WithHeadlessService,
//     WithServiceAnnotations.
//   - The address, before the final call: URL, Host, Address, PodHost.
//   - Who may connect: WithHTTPRoute, AllowFrom, AllowFromNamespace.
//   - Metrics: WithMetrics, WithMetricsAt, WithServiceMonitor.
//   - Security: [ServiceDeployment.WithIdentity], WithServiceAccount, WithAPIToken, WithHardening, WithUser, WithFSGroup,
//     WithCapabilities.
//   - Scaling: WithAutoscaling, WithScalingMetrics, WithScalingBehavior, WithExternalScaling, Suspended, WithPDB,
//     WithPDBMinAvailable.
//   - Nodes: WithNodeSelector, WithTolerations, WithPriorityClass, SpreadOverNodes, SpreadOverZones, OnSameNodeAs,
//     NotOnSameNodeAs.
//   - Replacing pods: WithRollingUpdate, WithRecreate, WithDrainDelay.
//   - The gate: WithTimeout, ReadyWithin, WithLogStreaming, WithWait, WithRolloutOptions.
//   - Safe releases: [ServiceDeployment.WithChecks], [ServiceDeployment.WithCanary], WithSoak, OnCheckFailure.
//   - Jobs: [ServiceDeployment.DeployAsJob], WithRetries, WithRestartOnFailure, WithDeadline, WithTTL, WithParallelism,
//     WithRerunTrigger.
//   - CronJobs: [ServiceDeployment.DeployAsCronJob], WithConcurrency, WithStartingDeadline.
//   - StatefulSets and DaemonSets: [ServiceDeployment.DeployAsStatefulSet], WithParallelStart, WithPartition,
//     [ServiceDeployment.DeployAsDaemonSet].
//   - Drift: WithSync.
//   - Any other field or object: [ServiceDeployment.EditPod], EditContainer, EditService, EditDeployment, EditStatefulSet,
//     EditDaemonSet, EditJob, EditCronJob, Placeholder, [ServiceDeployment.WithObject].
//
// # Beyond one service
//
// A [Group] releases services and Jobs as one application, in the order that After gives, and can run them in one pod.
// [NewScope] lets one stack hold several copies of an application. [DeployGated] and [AwaitCondition] put the
// gate on resources that you declare yourself, and [AwaitRollout] on a workload that something else makes.
//
// Types named corev1, appsv1 and the like in the builder's calls are those of k8s.io/api. The
// fields of results are resources of Pulumi's Kubernetes SDK, whose packages have a p in front.
//
// # Names
//
// A workload and what surrounds it have the service's name. That may have 63 characters, or 52 for a StatefulSet or a
// CronJob, and must start with a letter if there is a Service. WithAutoNaming takes 9 from those limits. A Job's name
// gets a random suffix, and may have 54.
//
// Every object and pod has the labels app.kubernetes.io/name, app.kubernetes.io/instance, app.kubernetes.io/managed-by
// and member.servicedeploy/<name>=true. A Pulumi secret in a label or an annotation is an error.
//
// Two stacks that deploy one name with WithAutoNaming into one namespace would serve each other's traffic, so the
// second is refused. Deleting a workload does not wait for its pods to stop. A new workload of the same name waits for
// them.
package servicedeploy
