// Package deploytest runs a Pulumi program under mocks, and returns what it would create as typed
// k8s.io/api objects or as stable YAML. It needs no cluster, no Pulumi CLI and no plugin.
//
// Pulumi secrets read as [Masked]. An auto-named object's name ends in "-00000000", and it can be
// found without that suffix. Nothing waits, so this shows what a program asks for, not that it runs.
package deploytest
