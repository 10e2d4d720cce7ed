// Package examples tests the example programs as users run them: compiled, under the Pulumi CLI.
package examples
