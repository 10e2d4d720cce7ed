package redact

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// sanitize leaves printable text and newlines.
func sanitize(text string) string {
	text = strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t':
			return ' '
		case !unicode.IsGraphic(r):
			return -1
		default:
			return r
		}
	}, escapeSequence.ReplaceAllString(text, ""))
	// Pulumi's display reads <{%...%}> as a color directive.
	return strings.ReplaceAll(text, "<{%", "<{ %")
}

// shorten cuts the middle out of a long text, since errors put their cause last.
func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	runes := []rune(text)
	head := limit / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(limit-head-1):])
}
