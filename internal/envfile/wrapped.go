package envfile

import (
	"errors"
	"regexp"
	"strings"
)

var (
	errWrapped = errors.New("this could be the end of the value above, wrapped onto a new line: " +
		`write that value on one line, or if this is an entry, put its value in quotes, as in NAME=""`)

	base64End  = regexp.MustCompile(`[\w+/-]*$`)
	snakeCased = regexp.MustCompile(`^([A-Z]{2,}(_[A-Z0-9]{2,})+|[a-z]{2,}(_[a-z0-9]{2,})+)$`)
)

// mayContinue reports whether e, which is a valid entry, could also be the rest of the value above it.
func mayContinue(above, e entry) bool {
	if !above.bare || !e.bare {
		return false
	}
	if strings.HasSuffix(above.value, ` \`) { // That is how a shell continues a line.
		return true
	}
	if e.value != "" || snakeCased.MatchString(e.name) {
		return false
	}
	// Base64 that ends in one = reads as a name with no value. Such entries are common, so it takes two of three signs.
	start := base64End.FindString(strings.TrimSuffix(above.value, `\`))
	longStart := len(start) >= 16 && start != strings.ToLower(start)
	mixedCase := e.name != strings.ToUpper(e.name) && e.name != strings.ToLower(e.name)
	decodes := len(start+e.name)%4 == 3 && strings.ContainsAny(e.name[len(e.name)-1:], "AEIMQUYcgkosw048")
	return longStart && (mixedCase || decodes) || mixedCase && decodes
}
