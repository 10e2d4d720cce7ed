// Package invalid helps to report everything that is wrong with an argument at once, through errors.Join.
package invalid

import "fmt"

// If returns an error if wrong is true, and nil otherwise.
func If(wrong bool, format string, args ...any) error {
	if wrong {
		return fmt.Errorf(format, args...)
	}
	return nil
}
