// Package bench measures the library beside plain Pulumi, Helm and kubectl, and prints the tables of
// docs/benchmarks.md. Run it with `make bench`.
//
// The benchmarks that need the lab have the build tag e2e. The one under mocks runs anywhere.
package bench
