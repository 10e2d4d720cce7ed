package envfile

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

var (
	errEncoding = errors.New("the text is not valid UTF-8 or UTF-16: save the file as UTF-8")
	errNUL      = errors.New("there is a NUL byte, as in a binary file or another encoding: save the file as UTF-8")
	errLoneCR   = errors.New("there is a carriage return on its own: save the file with LF or CRLF line ends, " +
		`and write one in a value as \r in double quotes`)
)

// decode splits content into lines of valid UTF-8, without their line ends.
func decode(content string) ([]string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, errEncoding
	}
	// The decoder turns broken UTF-16 into U+FFFD, which would alter a value. So the file must itself
	// hold each one: in UTF-8, or in UTF-16 of either byte order.
	held := strings.Count(content, "\ufffd") + strings.Count(content, "\xfd\xff") + strings.Count(content, "\xff\xfd")
	broken := strings.Count(text, "\ufffd") > held
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		switch {
		case strings.Contains(line, "\x00"):
			return nil, atLine(i+1, errNUL)
		case !utf8.ValidString(line), broken && strings.Contains(line, "\ufffd"):
			return nil, atLine(i+1, errEncoding)
		case strings.Contains(line, "\r"):
			return nil, atLine(i+1, errLoneCR)
		}
	}
	return lines, nil
}
