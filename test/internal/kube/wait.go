//go:build e2e

package kube

import (
	"testing"
	"time"
)

// Eventually polls until the condition holds, and fails the test after two minutes. The condition runs
// on the test's goroutine, so it may use the other helpers.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !poll(2*time.Minute, condition) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// Consistently fails the test unless the condition holds at every poll during the period.
func Consistently(t testing.TB, what string, period time.Duration, condition func() bool) {
	t.Helper()
	if poll(period, func() bool { return !condition() }) {
		t.Fatalf("it stopped being true that %s", what)
	}
}

func poll(limit time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(limit)
	for !condition() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(200 * time.Millisecond)
	}
	return true
}
