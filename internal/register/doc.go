// Package register turns a validated service plan into Pulumi resources, and gates them.
//
// The types, names and parents of these resources make up users' URNs. Changing any of them would
// replace what is running.
package register
