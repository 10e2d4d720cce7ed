// Package sync tests the sync loop and drift repair on the lab's cluster. Its tests need the e2e build tag.
package sync
