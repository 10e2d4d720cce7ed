package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	anyCode = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link    = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
)

// files returns the repository's files that end in suffix, by path.
func files(t *testing.T, suffix string) map[string]string {
	t.Helper()
	root, found := os.DirFS("../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		content, err := fs.ReadFile(root, name)
		found[name] = string(content)
		return err
	}))
	require.NotEmpty(t, found)
	return found
}

func withoutSpacing(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestEveryGoBlockIsCompiled(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, withoutSpacing(source))
	}
	blocks := 0
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			code := withoutSpacing(block[1])
			assert.True(t, slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, code) }),
				"%s has code that is in no Go file; copy it from an example:\n%s", page, block[1])
		}
	}
	assert.Positive(t, blocks)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(text, ""), -1) {
			target := page
			if match[1] != "" {
				target = path.Join(path.Dir(page), match[1])
			}
			_, err := os.Stat(path.Join("../..", target))
			assert.NoError(t, err, "in %s", page)
			if match[2] != "" {
				assert.Contains(t, anchors(pages[target]), match[2], "%s links to %s", page, target)
			}
		}
	}
}

func anchors(text string) []string {
	var all []string
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.NewReplacer(" ", "-", "`", "", ",", "", ":", "").Replace(strings.ToLower(match[1])))
	}
	return all
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	pages := files(t, ".md")
	for page := range pages {
		if strings.HasPrefix(page, "docs/") {
			assert.Contains(t, pages["README.md"], "("+page+")")
		}
	}
}

func TestThePagesForUsersStayShort(t *testing.T) {
	pages := files(t, ".md")
	words := len(strings.Fields(pages["README.md"]))
	for page, text := range pages {
		if path.Dir(page) == "docs" && !slices.Contains([]string{"architecture.md", "benchmarks.md", "development.md"}, path.Base(page)) {
			words += len(strings.Fields(text))
		}
	}
	assert.Less(t, words, 16_000, "what one call does belongs in its Go doc")
}
