kind: DaemonSet
base:
  workload:
    metadata: {name: web, uid: web, generation: 2}
    spec: {template: {spec: {containers: [{name: app, image: "app:2"}]}}}
    status: {observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1}
  revision:
    metadata: {labels: {controller-revision-hash: new}, ownerReferences: [{uid: web, controller: true}]}
    revision: 2
    data: {spec: {template: {$patch: replace, spec: {containers: [{name: app, image: "app:2"}]}}}}
  pod:
    metadata: {name: web-a, uid: a, labels: {controller-revision-hash: new}, ownerReferences: [{uid: web, controller: true}]}
    spec: {containers: [{name: app, readinessProbe: {}}]}
    status:
      conditions: [{type: Ready, status: "True"}]
      containerStatuses: [{name: app, ready: true, state: {running: {startedAt: T-1s}}}]
  event: {type: Warning, reason: FailedCreate, involvedObject: {uid: web}, lastTimestamp: T+0s}

anchors:
  looping: &looping {conditions: [], containerStatuses: [{name: app, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}]}
  old: &old {labels: {controller-revision-hash: old}}

cases:
  ready:
    steps:
    - {workload: {status: {observedGeneration: 1}}, want: pending}
    - {workload: {status: {desiredNumberScheduled: 2}}, want: pending, status: 1 of 2}
    - {want: ready}
  no node matches:
    steps: [{workload: {status: {desiredNumberScheduled: 0, currentNumberScheduled: 0, updatedNumberScheduled: 0, numberAvailable: 0}}, pods: [], want: ready}]
  a crash loop:
    steps: [{pods: [{status: *looping}], want: failed, reason: CrashLoopBackOff}]
  a revert is told by its template, before it is renumbered:
    steps:
    - revisions: [{}, {metadata: *old, revision: 3, data: {spec: {template: {spec: {containers: [{name: app, image: "app:3"}]}}}}}]
      pods: [{metadata: *old, status: *looping}]
      want: pending
  OnDelete:
    steps: [{workload: {spec: {updateStrategy: {type: OnDelete}}}, pods: [{metadata: *old}], want: pending, status: OnDelete}]
  refused:
    options: {grace: -1ns}
    steps: [{pods: [], events: [{}], want: failed, reason: FailedCreate}]
  a quota that refuses only a surge pod:
    options: {grace: -1ns}
    steps:
    - workload: {spec: {updateStrategy: {rollingUpdate: {maxSurge: 2}}}, status: &two {desiredNumberScheduled: 2}}
      pods: &starting [{metadata: *old}, {status: {conditions: [], containerStatuses: []}}]
      events: [{message: exceeded quota}]
      want: pending
      reason: FailedCreate
  a quota without a surge:
    options: {grace: -1ns}
    steps:
    - {workload: {status: *two}, pods: *starting, events: [{message: exceeded quota}], want: failed, reason: FailedCreate}
