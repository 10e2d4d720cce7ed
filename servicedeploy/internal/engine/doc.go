// Package engine registers a plan with Pulumi, and runs the steps of package release from Pulumi's hooks.
//
// The types, names and parents of its resources make up users' URNs. Changing any of them would
// replace what is running.
package engine
