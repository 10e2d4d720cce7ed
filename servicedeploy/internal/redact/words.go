package redact

import (
	"iter"
	"slices"
	"strings"
)

// occurrences yields the start of each occurrence of part, also of those that overlap.
func occurrences(text, part string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; part != ""; from++ {
			at := strings.Index(text[from:], part)
			if from += at; at < 0 || !yield(from) {
				return
			}
		}
	}
}

// wholeWord says whether text[from:to] stands alone. A part of a number such as
// 10.0.0.1 or 12:00:05 does not.
func wholeWord(text string, from, to int) bool {
	at := func(i int) byte {
		if i < 0 || i >= len(text) {
			return ' '
		}
		return text[i]
	}
	goesOn := func(edge, step int) bool {
		last, next := at(edge), at(edge+step)
		return inWord(last) && inWord(next) || isDigit(last) && strings.IndexByte(".:-/", next) >= 0 && isDigit(at(edge+2*step))
	}
	return !goesOn(from, -1) && !goesOn(to-1, 1)
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// inWord counts only ASCII, because some other scripts put no space between words.
func inWord(b byte) bool { return isDigit(b) || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }

// uncoverNames shows hidden bytes that lie wholly inside a name. A mask there
// would hide nothing, and would give the value away to whoever knows the name.
func uncoverNames(text string, hidden []bool, names []string, from origin) {
	for _, name := range names {
		for start := range occurrences(text, name) {
			end := start + len(name)
			spills := start > 0 && hidden[start-1] && hidden[start] || end < len(text) && hidden[end-1] && hidden[end]
			// A container may be printing a password that happens to be a name too.
			isValue := from == container && !slices.Contains(hidden[start:end], false)
			if !spills && !isValue && wholeWord(text, start, end) {
				clear(hidden[start:end])
			}
		}
	}
}
