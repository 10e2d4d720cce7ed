// Package waitdefaults holds what a zero field of rollout.Options means, for the code that merges
// options or derives a limit from them.
package waitdefaults

import "time"

// The defaults, named after their fields.
const (
	Timeout           = 10 * time.Minute
	Grace             = 20 * time.Second
	Settle            = 5 * time.Second
	ToleratedRestarts = 1
)
