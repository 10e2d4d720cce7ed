// Package redact makes text from a cluster fit to print: without secret values
// or control characters, and of bounded length.
//
// How much is masked depends on who wrote the text. A container can print any
// value. Kubernetes quotes one only rarely, and our own words never do.
package redact

import (
	"regexp"
	"slices"
	"strings"
)

const (
	marker = "[secret]"
	// window is the shortest run from the middle of a value that is recognized.
	// It catches values that were wrapped, cut or partly escaped.
	window = 12
	// minPart is the shortest piece or encoding of a value that is masked. A
	// value below it is masked only as a whole word.
	minPart = 4
	// minQuoted is the shortest value that is masked in what Kubernetes wrote,
	// which is full of the likes of "true", "error" and "8080".
	minQuoted = 6

	// Gap stands for bytes that were left out of a text. What is left of a value
	// on either side of it is masked, and it is shown as an ellipsis.
	Gap = "\x00…\x00"
)

// origin is who wrote a text.
type origin int

const (
	container origin = iota
	kubernetes
)

// jwt matches service account tokens, which are in no Secret.
var jwt = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w-]{8,}(\.[\w-]*)?`)

// Masker hides a fixed set of values. It is safe for concurrent use.
type Masker struct {
	forms map[string]bool
	// shortLines are lines of a value that are masked only when they stand alone.
	shortLines map[string]bool
	names      []string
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
				add(part, minPart)
				addEncoded(part)
			default:
				// The encodings of a long part are covered by the windows of the whole value's.
				add(part, minPart)
			}
		}
	}
	return m
}

// Sparing returns a copy that does not mask inside these names and image references, which are public anyway.
func (m *Masker) Sparing(names ...string) *Masker {
	return &Masker{forms: m.forms, shortLines: m.shortLines, names: slices.Concat(m.names, names)}
}

// Own returns text that the library wrote as one line of at most limit characters. It masks nothing.
func Own(text string, limit int) string {
	return shorten(strings.Join(strings.Fields(sanitize(text)), " "), limit)
}

// Quote returns what Kubernetes wrote as one masked line of at most limit characters.
func (m *Masker) Quote(text string, limit int) string {
	return Own(m.mask(text, kubernetes), limit)
}

// Line returns what a container wrote as one masked line of at most limit characters.
func (m *Masker) Line(text string, limit int) string {
	return Own(m.mask(text, container), limit)
}

// Lines returns the lines that a container wrote, masked and each of at most limit characters.
func (m *Masker) Lines(text string, limit int) []string {
	pieces := strings.Split(text, Gap)
	for i, piece := range pieces {
		pieces[i] = m.mask(piece, container)
	}
	var lines []string
	for line := range strings.Lines(strings.Join(pieces, "…")) {
		lines = append(lines, shorten(strings.TrimRight(line, " \n"), limit))
	}
	return lines
}

// mask marks every secret byte before replacing any, so that values which
// overlap cannot uncover one another.
func (m *Masker) mask(text string, from origin) string {
	text = sanitize(text)
	hidden := make([]bool, len(text))
	hide := func(start, end int) {
		for i := start; i < end; i++ {
			hidden[i] = true
		}
	}
	m.findWindows(text, hide)
	m.findShort(text, from, hide)
	m.findCut(text, from, hide)
	for _, span := range jwt.FindAllStringIndex(text, -1) {
		hide(span[0], span[1])
	}
	uncoverNames(text, hidden, m.names, from)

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

// findWindows hides each run of window bytes that is also in a value. It indexes the text, since a value can be a megabyte.
func (m *Masker) findWindows(text string, hide func(start, end int)) {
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

func (m *Masker) findShort(text string, from origin, hide func(start, end int)) {
	for form := range m.forms {
		if len(form) >= window || from == kubernetes && len(form) < minQuoted {
			continue
		}
		for at := range occurrences(text, form) {
			if len(form) >= minPart || wholeWord(text, at, at+len(form)) {
				hide(at, at+len(form))
			}
		}
	}
	at := 0
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && m.shortLines[trimmed] {
			hide(at, at+len(line))
		}
		at += len(line)
	}
}

// findCut finds what is left of a value at either end of a truncated text.
func (m *Masker) findCut(text string, from origin, hide func(start, end int)) {
	// A cut can split a character, and the kubelet marks some cuts with dots.
	end := len(strings.TrimRight(text, ".\uFFFD"))
	start := len(text) - len(strings.TrimLeft(text, "\uFFFD"))
	shortest := minPart
	if from == kubernetes {
		shortest = minQuoted
	}
	for form := range m.forms {
		for n := shortest; n < min(window, len(form)); n++ {
			if strings.HasSuffix(text[:end], form[:n]) {
				hide(end-n, end)
			}
			if strings.HasPrefix(text[start:], form[len(form)-n:]) {
				hide(start, start+n)
			}
		}
	}
}
