package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Report says what was written to dir, what differs from the input, and what to run next.
func (p *Project) Report(dir string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Wrote %s. Of %d objects, %d are in Go.\n\n%s\nNext:\n  cd %s\n  go mod tidy\n  go test\n",
		printable(dir), p.all, p.inGo, p.table(false), shellWord(dir))
	text.WriteString("  pulumi stack init prod\n")
	if path := p.options.Kubeconfig; path != "" {
		fmt.Fprintf(&text, "  pulumi config set kubernetes:kubeconfig %s\n", shellWord(path))
	}
	for _, setting := range p.settings {
		fmt.Fprintf(&text, "  pulumi config set --secret -- %s", setting.name)
		if setting.base64 {
			text.WriteString("    # in base64, since it is not one line of text")
		}
		text.WriteString("\n")
	}
	text.WriteString("  pulumi up\n")
	for _, release := range p.input.Releases {
		fmt.Fprintf(&text, "  helm uninstall --namespace=%s %s    # once pulumi up has passed\n",
			strings.TrimPrefix(shellWord(release.Namespace), "-- "), shellWord(release.Name))
	}
	if p.input.Live {
		text.WriteString("\nThe program takes over these objects, and their pods roll once. Secrets were not read, and stay in the cluster.\n")
	} else {
		text.WriteString("\nThe program creates its objects. To take over ones that run already, import their namespace, without -f.\n")
	}
	return text.String()
}

// table has a row for each difference, with all its objects or the first few.
func (p *Project) table(complete bool) string {
	const few = 3
	var texts []string
	objects, seen := map[string][]string{}, map[[2]string]bool{}
	for _, note := range p.input.Notes {
		if objects[note.Text] == nil {
			texts = append(texts, note.Text)
		}
		if id := [2]string{note.Text, note.Object}; !seen[id] {
			seen[id], objects[note.Text] = true, append(objects[note.Text], note.Object)
		}
	}
	slices.Sort(texts)
	var table strings.Builder
	table.WriteString("| What differs from the input | Where |\n| --- | --- |\n")
	for _, text := range texts {
		where := strings.Join(objects[text], ", ")
		if more := len(objects[text]) - few; !complete && more > 1 {
			where = fmt.Sprintf("%s and %d more in IMPORT.md", strings.Join(objects[text][:few], ", "), more)
		}
		fmt.Fprintf(&table, "| %s | %s |\n", printable(text), printable(where))
	}
	return table.String()
}

// printable keeps text from the input from steering a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

var plainPath = regexp.MustCompile(`^[\w./][\w./-]*$`)

func shellWord(text string) string {
	if plainPath.MatchString(text) {
		return text
	}
	return "-- '" + strings.ReplaceAll(printable(text), "'", `'\''`) + "'"
}
