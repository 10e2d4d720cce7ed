package envfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

var (
	errEncoding = errors.New("the text is not valid UTF-8 or UTF-16: save the file as UTF-8")
	errNUL      = errors.New("there is a NUL byte, as in a binary file or another encoding: save the file as UTF-8")
	errLoneCR   = errors.New(`there is a carriage return on its own: save the file with LF or CRLF line ends, and write one in a value as \r in double quotes`)
)

// decode splits content into lines of valid UTF-8, without their line ends.
func decode(content []byte) ([]string, error) {
	switch {
	case bytes.HasPrefix(content, []byte{0xff, 0xfe}):
		content = fromUTF16(content, binary.LittleEndian)
	case bytes.HasPrefix(content, []byte{0xfe, 0xff}):
		content = fromUTF16(content, binary.BigEndian)
	}
	lines := strings.Split(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n")
	for i, line := range lines {
		switch {
		case strings.Contains(line, "\x00"):
			return nil, atLine(i+1, errNUL)
		case !utf8.ValidString(line):
			return nil, atLine(i+1, errEncoding)
		case strings.Contains(line, "\r"):
			return nil, atLine(i+1, errLoneCR)
		}
	}
	return lines, nil
}

// fromUTF16 ends its result with an invalid byte where the input is broken. The standard decoders put
// U+FFFD there, which would alter a value.
func fromUTF16(content []byte, order binary.ByteOrder) []byte {
	const invalid = 0xff
	var text []byte
	for len(content) >= 2 {
		r := rune(order.Uint16(content))
		content = content[2:]
		if utf16.IsSurrogate(r) {
			if len(content) < 2 {
				return append(text, invalid)
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(content))); r == utf8.RuneError {
				return append(text, invalid)
			}
			content = content[2:]
		}
		text = utf8.AppendRune(text, r)
	}
	if len(content) > 0 {
		return append(text, invalid)
	}
	return text
}
