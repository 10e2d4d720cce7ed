package gocode

import (
	"fmt"
	"go/format"
	"go/scanner"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Library is the module that a program imports.
const Library = "github.com/pulumiservicedeploy/pulumi-servicedeploy"

// imports are the packages that a file may use, in their groups.
var imports = [][]string{
	{"slices", "testing", "time"},
	{
		"github.com/pulumi/pulumi/sdk/v3/go/pulumi", "github.com/pulumi/pulumi/sdk/v3/go/pulumi/config",
		"k8s.io/api/apps/v1", "k8s.io/api/autoscaling/v2", "k8s.io/api/batch/v1", "k8s.io/api/core/v1", "k8s.io/api/rbac/v1",
		"k8s.io/apimachinery/pkg/api/resource", "k8s.io/apimachinery/pkg/apis/meta/v1", "k8s.io/apimachinery/pkg/util/intstr",
	},
	{
		Library + "/configmaps", Library + "/podbuilder", Library + "/secrets",
		Library + "/servicedeploy", Library + "/servicedeploy/deploytest",
	},
}

// File returns a formatted file of package main with these declarations, and the imports that they need.
func File(declarations string) ([]byte, error) {
	used := map[string]bool{}
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(declarations)), []byte(declarations), nil, 0)
	for kind, text := token.ILLEGAL, ""; kind != token.EOF; {
		before := text
		if _, kind, text = tokens.Scan(); kind == token.PERIOD {
			used[before] = true
		}
	}
	var header strings.Builder
	for _, group := range imports {
		for _, importPath := range group {
			if name := alias(importPath); used[name] && name == path.Base(importPath) {
				fmt.Fprintf(&header, "%q\n", importPath)
			} else if used[name] {
				fmt.Fprintf(&header, "%s %q\n", name, importPath)
			}
		}
		header.WriteString("\n")
	}
	return format.Source([]byte("package main\n\nimport (\n" + header.String() + ")\n\n" + declarations))
}

// Names hands out identifiers, each once.
type Names map[string]bool

// NewNames starts with the names of all packages taken, and these.
func NewNames(taken ...string) Names {
	names := Names{"init": true, "main": true}
	for _, name := range taken {
		names[name] = true
	}
	for _, group := range imports {
		for _, importPath := range group {
			names[alias(importPath)] = true
		}
	}
	return names
}

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// New returns an identifier for text, such as ledgerDB for "ledger-db". If that is taken, it ends in suffix.
func (n Names) New(text, suffix string) string {
	var base string
	for _, part := range word.FindAllString(text, -1) {
		switch {
		case base == "":
			base = strings.ToLower(part[:1]) + part[1:]
		case strings.Contains(" api db dns http id ssh tls ui url ", " "+part+" "):
			base += strings.ToUpper(part)
		default:
			base += strings.ToUpper(part[:1]) + part[1:]
		}
	}
	if base == "" || base[0] <= '9' {
		base = "the" + base
	}
	name := base
	// Single letters are for parameters.
	for i := 1; n[name] || len(name) == 1 || token.IsKeyword(name) || types.Universe.Lookup(name) != nil; i++ {
		if name = base + suffix; i > 1 {
			name += strconv.Itoa(i)
		}
	}
	n[name] = true
	return name
}
