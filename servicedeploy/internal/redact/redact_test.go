package redact

import (
	"encoding/base64"
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func TestMasks(t *testing.T) {
	const long = "Zq8fK2mW9xLp4RtY7vBn"
	for name, c := range map[string]struct{ value, text, want string }{
		"plain":              {"hunter2", "a hunter2 b hunter2", "a [secret] b [secret]"},
		"very short":         {"42", "pin 42", "pin [secret]"},
		"inside a word":      {"0", "10m0s x0 0", "10m0s x0 [secret]"},
		"inside a number":    {"1", "127.0.0.1 at 12:1:5, ssl=1.", "127.0.0.1 at 12:1:5, ssl=[secret]."},
		"short, with a sign": {"p$", "xp$ p$x", "xp$ [secret]x"},
		"around a gap":       {long, "a " + long[:5] + Gap + long[15:] + " b", "a [secret]…[secret] b"},
		"empty":              {"", "nothing to hide", "nothing to hide"},
		"trailing newline":   {"hunter2\n", "is hunter2.", "is [secret]."},
		"overlapping":        {"abab", "x ababab y", "x [secret] y"},
		"lines":              {"first\nsecond\nab", "> second\n> first\nab\nabout", "> [secret]\n> [secret]\n[secret]\nabout"},
		"JSON":               {"a\"b<c\nd", `{"v":"a\"b\u003cc\nd"}`, `{"v":"[secret]"}`},
		"query":              {"p@ss w/rd", "?p=" + url.QueryEscape("p@ss w/rd"), "?p=[secret]"},
		"userinfo":           {"p@ss$w/rd", url.UserPassword("u", "p@ss$w/rd").String(), "u:[secret]"},
		"base64":             {"hunter2", "is aHVudGVyMg==", "is [secret]"},
		"basic auth":         {"hunter2", base64.StdEncoding.EncodeToString([]byte("user:hunter2")), "dXNlcjp[secret]"},
		"hex":                {"hunter2", "68756e74657232", "[secret]"},
		"password of a URL":  {"postgres://app:p%40ss1@db/shop", "bad password p@ss1 for db", "bad password [secret] for db"},
		"password of a DSN":  {"host=db password=hunter2 sslmode=require", "got hunter2!", "got [secret]!"},
		"field of a file":    {`{"user": "app", "apiKey": "two words"}`, "got two words!", "got [secret]!"},
		"cut at the end":     {long, "token " + long[:6], "token [secret]"},
		"cut with dots":      {long, "token " + long[:6] + "...", "token [secret]..."},
		"cut at the start":   {long, long[14:] + " refused", "[secret] refused"},
		"cut in the middle":  {long, "a " + long[3:17] + " b", "a [secret] b"},
		"split by a color":   {"hunter2", "hun\x1b[1mter\x002", "[secret]"},
		"holds a tab":        {"a\tb\x01c", "x a\tb\x01c y", "x [secret] y"},
		"a token":            {"", "Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln ok", "Bearer [secret] ok"},
		"control characters": {"", "a\rb\x07\u202ec\u009b <{%fg 1%}>", "abc <{ %fg 1%}>"},
	} {
		assert.Equal(t, c.want, strings.Join(New([]string{c.value}).Lines(c.text, 100), "\n"), name)
	}
}

func TestWhatKubernetesWroteKeepsShortValues(t *testing.T) {
	m := New([]string{"0", "error", "8080", "hunter2"})
	assert.Equal(t, "0/1 nodes, error on 8080: [secret]", m.Quote("0/1 nodes, error on 8080: hunter2", 100))
}

func TestNamesAreSpared(t *testing.T) {
	m := New([]string{"localhost", "postgres", "localhost:5000/app:1?key=Zq8"}).
		Sparing("localhost:5000/pg:1", "postgres", "localhost:5000/app:1")
	assert.Equal(t, "pod postgres, image localhost:5000/pg:1, host [secret]",
		m.Quote("pod postgres, image localhost:5000/pg:1, host localhost", 100))
	assert.Equal(t, "password [secret] for", m.Line("password postgres for", 100), "a container may mean the value")
	assert.Equal(t, "at [secret] now", m.Quote("at localhost:5000/app:1?key=Zq8 now", 100), "the value goes on past the name")
	assert.Equal(t, "I am db-postgres-0", New([]string{"postgres", "0"}).Sparing("db-postgres-0").Line("I am db-postgres-0", 100))
}

func TestNoCutUncoversAValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The marker and the filler have no capitals, so any that are left come from the value.
		value := rapid.StringMatching(`[A-Z]{4,60}`).Draw(t, "value")
		filler := rapid.StringMatching(`[a-z \n]{0,40}`)
		text := filler.Draw(t, "before") + value + filler.Draw(t, "after")
		cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
		for _, part := range []string{text[:cut], text[cut:]} {
			require.NotRegexp(t, `[A-Z]{4}`, New([]string{value}).Line(part, rapid.IntRange(2, 200).Draw(t, "limit")))
		}
	})
}

func TestAnyTextBecomesPrintableAndBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bytes := rapid.SliceOf(rapid.Byte())
		text := string(bytes.Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		line := New([]string{string(bytes.Draw(t, "value"))}).Line(text, 20)
		require.True(t, utf8.ValidString(line))
		require.LessOrEqual(t, utf8.RuneCountInString(line), 20)
		require.False(t, strings.ContainsFunc(line, unicode.IsControl))
	})
}
