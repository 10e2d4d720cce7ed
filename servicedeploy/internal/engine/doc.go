// Package engine registers a plan with Pulumi, and runs its steps and its release from Pulumi's hooks.
//
// The types, names and parents of its resources make up users' URNs. Changing any of them would
// replace what is running.
package engine
