package envfile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	blanks = " \t"

	// maxProblems keeps the error short when the file is not an env file at all.
	maxProblems = 10
)

var (
	errEmpty    = errors.New("the file is empty, as a failed export leaves it: add its entries, or a # comment if it should have none")
	errNoEquals = errors.New("there is no =: write NAME=value, start a comment with #, and put a value of several lines in quotes")
	errName     = errors.New("the text before = is not a name: use ASCII letters, digits, _, . and -, and do not start with . or -")

	namePattern = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z0-9_][A-Za-z0-9_.-]*)[ \t]*$`)
)

// File is an env file that has been read.
type File struct {
	Values map[string]string
	// Warnings name the lines that are valid, and may still not mean what their author thinks.
	Warnings []string
}

// Parse reads an env file, or returns an error that names its bad lines.
func Parse(content []byte) (File, error) {
	lines, err := decode(string(content))
	if err != nil {
		return File{}, err
	}
	if strings.Trim(strings.Join(lines, ""), byteOrderMark+blanks) == "" {
		return File{}, errEmpty
	}

	values := map[string]string{}
	setAt := map[string]int{}
	var entries []entry
	var problems []error
	var above entry
	for next := 0; next < len(lines); {
		number := next + 1
		// Files that were joined keep a byte-order mark each.
		line := strings.TrimLeft(lines[next], byteOrderMark+blanks)
		next++
		if line == "" || line[0] == '#' {
			continue
		}

		e, err := parseEntry(line, lines[next:])
		next += e.extraLines
		if first, isSet := setAt[e.name]; err == nil && isSet && values[e.name] != e.value {
			err = fmt.Errorf("line %d sets the same name to another value: remove one of the two", first)
		}
		if err == nil && mayContinue(above, e) {
			err = errWrapped
		}
		above = e
		switch {
		case err == nil:
			values[e.name], setAt[e.name], e.line = e.value, number, number
			entries = append(entries, e)
		case len(problems) == maxProblems:
			return File{}, errors.Join(append(problems, errors.New("more bad lines follow"))...)
		default:
			problems = append(problems, atLine(number, err))
		}
	}
	if len(problems) > 0 {
		return File{}, errors.Join(problems...)
	}
	return File{values, unexpanded(entries, setAt)}, nil
}

type entry struct {
	name, value string
	line        int
	// bare says that the value has no quotes.
	bare bool
	// extraLines counts the following lines that a quoted value took. It is set even on error, so that
	// they are not reported as bad lines too.
	extraLines int
}

func parseEntry(line string, following []string) (e entry, err error) {
	head, text, found := strings.Cut(line, "=")
	if !found {
		return e, errNoEquals
	}
	match := namePattern.FindStringSubmatch(head)
	if match == nil {
		return e, errName
	}
	e.name = match[1]
	if trimmed := strings.TrimLeft(text, blanks); strings.HasPrefix(trimmed, `"`) || strings.HasPrefix(trimmed, `'`) {
		e.value, e.extraLines, err = quotedValue(trimmed, following)
	} else {
		e.value, err = bareValue(text)
		e.bare = true
	}
	return e, err
}

func atLine(number int, err error) error {
	return fmt.Errorf("line %d: %w", number, err)
}
