package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

var (
	urlPassword = regexp.MustCompile(`[^\s:/@]*:([^\s/@][^\s@]*)@`)
	// credential matches "password=x" and its like in a DSN, a query or a config file.
	credential = regexp.MustCompile(`(?i)(?:pass|pwd|secret|token|key|auth|sig)\w*["']?\s*[=:]\s*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s&;,"']+))`)
)

// partsOf returns the pieces of a value that a program may print on their own.
func partsOf(value string) []string {
	var parts []string
	for line := range strings.Lines(value) {
		parts = append(parts, strings.TrimSpace(line))
	}
	for _, pattern := range []*regexp.Regexp{urlPassword, credential} {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			part := strings.Join(match[1:], "")
			parts = append(parts, part)
			if decoded, err := url.PathUnescape(part); err == nil {
				parts = append(parts, decoded)
			}
		}
	}
	return parts
}

// encodingsOf returns the ways in which programs commonly print a value.
func encodingsOf(value string) []string {
	unquote := func(s string) string { return s[1 : len(s)-1] }
	forms := []string{
		url.QueryEscape(value),
		strings.ReplaceAll(url.QueryEscape(value), "+", "%20"),
		url.PathEscape(value),
		url.User(value).String(),
		html.EscapeString(value),
		unquote(strconv.Quote(value)),
		hex.EncodeToString([]byte(value)),
	}
	if quoted, err := json.Marshal(value); err == nil {
		forms = append(forms, unquote(string(quoted)))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		// Inside a longer text, as in basic auth, a value starts at any of three
		// offsets. Keep the characters that depend on the value alone.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			if from, to := (offset*8+5)/6, (offset+len(value))*8/6; from < to {
				forms = append(forms, encoded[from:to])
			}
		}
	}
	return forms
}
