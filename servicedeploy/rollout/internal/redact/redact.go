// Package redact makes text from a cluster fit to print: without secret values
// or control characters, and of bounded length.
package redact

import (
	"regexp"
	"strings"
)

const (
	marker = "[secret]"
	// window is the shortest run from the middle of a value that is recognized.
	// It catches values that were wrapped, cut or partly escaped.
	window = 12
	// minPart is the shortest piece or encoding of a value that is masked.
	// Whole values are masked whatever their length.
	minPart = 4
)

// jwt matches service account tokens, which are in no Secret.
var jwt = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}(\.[\w-]*)?`)

// Masker hides a fixed set of values. It is safe for concurrent use.
type Masker struct {
	forms map[string]bool
	// shortLines are lines of a value that are masked only when they stand alone.
	shortLines map[string]bool
}

// New returns a Masker for the values, their parts and their usual encodings.
func New(values []string) *Masker {
	m := &Masker{forms: map[string]bool{}, shortLines: map[string]bool{}}
	add := func(form string, shortest int) {
		if form = strings.TrimSpace(sanitize(form)); len(form) >= shortest {
			m.forms[form] = true
		}
	}
	addEncoded := func(value string) {
		for _, form := range encodingsOf(value) {
			add(form, minPart)
		}
	}
	for _, value := range values {
		add(value, 1)
		addEncoded(value)
		for _, part := range partsOf(value) {
			switch {
			case part == value:
			case len(part) < minPart:
				m.shortLines[part] = true
			case len(part) < 4*window:
				// Longer parts are covered by the windows of the whole value.
				add(part, minPart)
				addEncoded(part)
			default:
				add(part, minPart)
			}
		}
	}
	return m
}

// Line returns text as one masked line of at most limit characters.
func (m *Masker) Line(text string, limit int) string {
	return shorten(strings.Join(strings.Fields(m.mask(text)), " "), limit)
}

// Lines returns the lines of text, masked and each of at most limit characters.
func (m *Masker) Lines(text string, limit int) []string {
	var lines []string
	for line := range strings.Lines(m.mask(text)) {
		lines = append(lines, shorten(strings.TrimRight(line, " \n"), limit))
	}
	return lines
}

// mask marks every secret byte before replacing any, so that values which
// overlap cannot uncover one another.
func (m *Masker) mask(text string) string {
	text = sanitize(text)
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	m.findWindows(text, hide)
	m.findShort(text, hide)
	m.findCut(text, hide)
	for _, span := range jwt.FindAllStringIndex(text, -1) {
		hide(span[0], span[1])
	}

	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i] || text[i] == '\n':
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1] || text[i-1] == '\n':
			out.WriteString(marker)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// findWindows indexes the text and not the values, which can be a megabyte each.
func (m *Masker) findWindows(text string, hide func(from, to int)) {
	if len(m.forms) == 0 || len(text) < window {
		return
	}
	starts := map[string][]int{}
	for i := 0; i+window <= len(text); i++ {
		starts[text[i:i+window]] = append(starts[text[i:i+window]], i)
	}
	for form := range m.forms {
		for i := 0; i+window <= len(form); i++ {
			if found, ok := starts[form[i:i+window]]; ok {
				for _, at := range found {
					hide(at, at+window)
				}
				delete(starts, form[i:i+window])
			}
		}
	}
}

func (m *Masker) findShort(text string, hide func(from, to int)) {
	for form := range m.forms {
		if len(form) >= window {
			continue
		}
		for from := 0; ; from++ {
			at := strings.Index(text[from:], form)
			if at < 0 {
				break
			}
			from += at
			hide(from, from+len(form))
		}
	}
	from := 0
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && m.shortLines[trimmed] {
			hide(from, from+len(line))
		}
		from += len(line)
	}
}

// findCut finds what is left of a value at either end of a truncated text.
func (m *Masker) findCut(text string, hide func(from, to int)) {
	// A cut can split a character, and the kubelet marks some cuts with dots.
	end := len(strings.TrimRight(text, ".\uFFFD"))
	start := len(text) - len(strings.TrimLeft(text, "\uFFFD"))
	for form := range m.forms {
		for n := minPart; n < min(window, len(form)); n++ {
			if strings.HasSuffix(text[:end], form[:n]) {
				hide(end-n, end)
			}
			if strings.HasPrefix(text[start:], form[len(form)-n:]) {
				hide(start, start+n)
			}
		}
	}
}
