// Package testkit holds what the unit tests of several packages share: golden files, and a fixed seed for
// property tests. It does not import Pulumi.
package testkit
