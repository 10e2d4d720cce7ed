package configref

import (
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Naming is what the stack's pulumi:autonaming setting does to one type of resource.
type Naming int

// The ways of naming.
const (
	// RandomNames gives each version a name of its own.
	RandomNames Naming = iota
	// FixedNames gives every version the same name, so Pulumi deletes one before it makes the next.
	FixedNames
	// NoNames leaves the name to the program. Pulumi deletes first here too.
	NoNames
)

type namingRule struct {
	Mode, Pattern        string
	Providers, Resources map[string]namingRule
}

var randomPart = regexp.MustCompile(`\$\{((hex|alphanum|string|num)\(\d+\)|uuid)\}`)

// NamingOf reads the setting as the engine does: the most specific rule wins.
func NamingOf(ctx *pulumi.Context, resourceType string) Naming {
	var root namingRule
	if text, set := ctx.GetConfig("pulumi:autonaming"); !set || json.Unmarshal([]byte(text), &root) != nil {
		return RandomNames // The engine refuses a malformed one before the program starts.
	}
	provider := root.Providers["kubernetes"]
	for _, rule := range []namingRule{provider.Resources[resourceType], provider, root} {
		switch {
		case rule.Mode == "disabled":
			return NoNames
		case rule.Mode == "default" || randomPart.MatchString(rule.Pattern):
			return RandomNames
		case rule.Mode != "" || rule.Pattern != "":
			return FixedNames
		}
	}
	return RandomNames
}

func errFixedName(resourceType string) error {
	return fmt.Errorf("its values changed, and the stack's pulumi:autonaming gives the new version the old one's name, "+
		"so Pulumi would delete it and every workload that uses it. It was left as it is. Let this type have random names:\n"+
		`  pulumi config set --path 'pulumi:autonaming.providers.kubernetes.resources["%s"].mode' default`, resourceType)
}
