package envfile

import (
	"errors"
	"regexp"
	"strings"
)

var (
	errHash = errors.New("a # could start a comment or be part of the value: " +
		"put a space on both sides of it for a comment, or put the value in single quotes")
	errEquals       = errors.New("the value starts with =, like the end of a value that was wrapped: put the whole value in single quotes")
	errForeignQuote = errors.New(`the value starts with a backtick or a typographic quote: ` +
		`use ' or " instead, or put it in single quotes to keep it`)
	errInvisible = errors.New("the value starts or ends with an invisible character: " +
		"remove it, or put the value in single quotes to keep it")
	errUnclosed   = errors.New("a quote is never closed: close it, or put a value that starts with a quote inside the other kind")
	errAfterQuote = errors.New(`text follows the value's closing quote: ` +
		`check for a missing quote, or write a quote inside the value as \" in double quotes`)
	errEscape      = errors.New(`a backslash in double quotes does not start \n, \r, \t, \", \\ or \$: double it, or use single quotes`)
	errWindowsPath = errors.New("the backslashes of a Windows path in double quotes would be read as escapes: " +
		"double them, or use single quotes")

	comment       = regexp.MustCompile(`[ \t]#+([ \t]|$)`)
	doubtfulHash  = regexp.MustCompile(`[ \t]#|^#+[ \t]`)
	foreignQuote  = regexp.MustCompile("^[`´„‚＂＇\\p{Pi}\\p{Pf}]")
	invisibleEdge = regexp.MustCompile(`^[\p{Z}\p{Cc}\p{Cf}]|[\p{Z}\p{Cc}\p{Cf}]$`)
	afterQuote    = regexp.MustCompile(`^[ \t]*(#.*)?$`)
	shellQuote    = regexp.MustCompile(`^'(\\'|"'")`)
	windowsPath   = regexp.MustCompile(`^([A-Za-z]:|\.\.?)\\[nrt]`)
	validEscapes  = regexp.MustCompile(`^([^\\]|\\[nrt"\\$])*$`)

	escapes = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, "$")
)

// bareValue reads a value without quotes from all that follows the =.
func bareValue(text string) (string, error) {
	if at := comment.FindStringIndex(text); at != nil {
		text = text[:at[0]]
	}
	text = strings.TrimRight(text, blanks)
	value := strings.TrimLeft(text, blanks)
	switch {
	case doubtfulHash.MatchString(text):
		return "", errHash
	case strings.HasPrefix(value, "="):
		return "", errEquals
	case foreignQuote.MatchString(value):
		return "", errForeignQuote
	case invisibleEdge.MatchString(value):
		return "", errInvisible
	}
	return value, nil
}

// quotedValue reads a value from text, which starts with its quote, and from as many of the following
// lines as it needs.
func quotedValue(text string, following []string) (value string, extraLines int, err error) {
	quote, line := text[0], text[1:]
	var body strings.Builder
	for {
		end := closingQuote(line, quote)
		if end < 0 {
			if extraLines == len(following) {
				return "", extraLines, errUnclosed
			}
			body.WriteString(line + "\n")
			line = following[extraLines]
			extraLines++
			continue
		}
		body.WriteString(line[:end])
		line = line[end:]
		joint := shellQuote.FindString(line)
		if joint == "" {
			break
		}
		body.WriteByte('\'')
		if line = line[len(joint):]; !strings.HasPrefix(line, "'") {
			line = "'" + line // The value ends with the quote, and the shell has left out the empty rest.
			break
		}
		line = line[1:]
	}
	if !afterQuote.MatchString(line[1:]) {
		return "", extraLines, errAfterQuote
	}
	if value = body.String(); quote == '"' {
		value, err = unescape(value)
	}
	return value, extraLines, err
}

func closingQuote(line string, quote byte) int {
	for i := 0; i < len(line); i++ {
		if line[i] == quote {
			return i
		}
		if line[i] == '\\' && quote == '"' {
			i++
		}
	}
	return -1
}

func unescape(body string) (string, error) {
	if windowsPath.MatchString(body) {
		return "", errWindowsPath
	}
	if !validEscapes.MatchString(body) {
		return "", errEscape
	}
	return escapes.Replace(body), nil
}
