name: stateful
description: A StatefulSet with a volume and a name for each pod
runtime: go
