package envfile

import (
	"fmt"
	"regexp"
)

// reference also matches the shell's forms with a default, such as ${NAME:-other}.
var reference = regexp.MustCompile(`\$\{(\w+)(?:\}|:?[-+?=])|\$\{([\w.-]+)\}`)

// unexpanded warns of each value that refers to a name which the file sets, since other tools would expand it.
func unexpanded(entries []entry, setAt map[string]int) (warnings []string) {
	for _, e := range entries {
		for _, match := range reference.FindAllStringSubmatch(e.value, -1) {
			line, isSet := setAt[match[1]+match[2]]
			if !isSet {
				continue
			} else if len(warnings) == maxProblems {
				return append(warnings, "more such lines follow")
			}
			warnings = append(warnings,
				fmt.Sprintf("line %d: the value has ${...} around the name that line %d sets, and nothing is expanded: "+
					"write the value out, unless the app expands it", e.line, line))
			break
		}
	}
	return warnings
}
