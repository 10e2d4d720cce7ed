// Package seeded makes the property tests of a package that imports it draw the same cases on every
// run, unless -rapid.seed is given.
package seeded

import (
	"flag"
	"log"

	_ "pgregory.net/rapid" // It defines the flag.
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
}
