package importer

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// asYAML returns a document that reads back as the tree.
func asYAML(tree map[string]any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(withQuotes(tree)), encoder.Close())
	return text.Bytes(), err
}

// quoted is text that the encoder would get wrong: YAML's key for merging maps, and lines that start with a blank.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

func withQuotes(tree any) any {
	switch node := tree.(type) {
	case map[string]any:
		fields := map[any]any{}
		for key, value := range node {
			fields[withQuotes(key)] = withQuotes(value)
		}
		return fields
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = withQuotes(item)
		}
		return items
	case string:
		if node == "<<" || strings.TrimLeft(node, " \t\n") != node {
			return quoted(node)
		}
	}
	return tree
}
