package testkit

import (
	"flag"
	"log"

	_ "pgregory.net/rapid" // It defines the flag.
)

// Property tests draw the same cases on every run, unless -rapid.seed is given.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
}
