package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// query is a kind as the user typed it, and an object's name. Without a name, the selector chooses the objects.
type query struct{ resource, name string }

// parseQueries reads "KIND/NAME...", "KIND NAME..." or, with a selector, "[KIND[,KIND...]]".
func parseQueries(args []string, selector string, defaults []string) (queries []query, _ error) {
	if selector != "" {
		parsed, err := labels.Parse(selector)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the selector is malformed; write it like team=shop: %w", err)
		case parsed.Empty():
			return nil, errors.New("the selector is blank, which would match everything; write it like team=shop")
		case len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "/"):
			return nil, errors.New("names and a selector do not go together; pass one of the two")
		case len(args) == 1:
			defaults = strings.Split(args[0], ",")
		}
		for _, resource := range defaults {
			queries = append(queries, query{resource: resource})
		}
	} else if len(args) > 1 && !strings.Contains(args[0], "/") {
		for _, name := range args[1:] {
			queries = append(queries, query{args[0], name})
		}
	} else {
		for _, arg := range args {
			resource, name, _ := strings.Cut(arg, "/")
			queries = append(queries, query{resource, name})
		}
	}
	if len(queries) == 0 || slices.ContainsFunc(queries, func(q query) bool {
		return q.resource == "" || selector == "" && q.name == "" || strings.Contains(q.name, "/")
	}) {
		return nil, errors.New("name the objects, as in deployment/api, or select them, as in -l team=shop")
	}
	return queries, nil
}
