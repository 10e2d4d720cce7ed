kind: StatefulSet
base:
  workload:
    metadata: {name: web, uid: web, generation: 2}
    spec: {replicas: 1}
    status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1, updateRevision: new}
  pod:
    metadata: {name: web-0, uid: a, creationTimestamp: T-5s, labels: {controller-revision-hash: new}, ownerReferences: [{uid: web, controller: true}]}
    spec: {containers: [{name: app, readinessProbe: {}}]}
    status:
      conditions: [{type: Ready, status: "True"}]
      containerStatuses: [{name: app, ready: true, state: {running: {startedAt: T-1s}}}]
  event: {type: Warning, reason: FailedCreate, involvedObject: {uid: web}, lastTimestamp: T+0s}

anchors:
  looping: &looping {conditions: [], containerStatuses: [{name: app, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}]}
  old: &old {name: web-1, uid: b, labels: {controller-revision-hash: old}}

cases:
  ready:
    steps:
    - {workload: {status: {observedGeneration: 1}}, want: pending}
    - {workload: {status: {replicas: 2}}, want: pending}
    - {want: ready}
  zero replicas, until the pods are gone:
    target: {untilPodsGone: true}
    steps:
    - {workload: &zero {spec: {replicas: 0}, status: {replicas: 0, updatedReplicas: 0, availableReplicas: 0}}, pods: [{metadata: {deletionTimestamp: T+30s}}], want: pending, status: web-0 to be gone}
    - {workload: *zero, pods: [], want: ready}
  a crash loop:
    steps: [{pods: [{status: *looping}], want: failed, reason: CrashLoopBackOff}]
  a broken old pod holds up the fix:
    steps: [{pods: [{metadata: *old, status: *looping}], want: pending, status: old pod web-1 is not ready}]
  a partition keeps old pods:
    steps:
    - {workload: {spec: {replicas: 2}, status: &two {replicas: 2, availableReplicas: 2}}, pods: [{}, {metadata: *old}], want: pending}
    - {workload: {spec: {replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}}, status: *two}, pods: [{}, {metadata: *old}], want: ready}
  OnDelete:
    steps: [{workload: {spec: {updateStrategy: {type: OnDelete}}}, pods: [{metadata: *old}], want: pending, status: OnDelete}]
  a refusal counts until a pod is created:
    options: {grace: -1ns}
    steps:
    - {workload: {spec: {replicas: 2}}, events: [{lastTimestamp: T-9s}], want: pending}
    - {workload: {spec: {replicas: 2}}, events: [{}], want: failed, reason: FailedCreate}
