package importer

import (
	"maps"
	"regexp"
	"slices"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

const credentialName = `(?i)(password|passwd|[_-]pass|_pwd|secret|token|(api|access|secret|private)[_-]?key)`

var (
	credential         = regexp.MustCompile(credentialName + `$`)
	credentialArgument = regexp.MustCompile(`^(--?[\w.-]*` + credentialName + `)(=[^$]|$)`)
	passwordInURL      = regexp.MustCompile(`://[^/:@\s]*:[^/@$\s][^/@\s]*@`)
)

// notePasswords points out the plain settings whose names give them away, or that have a URL with a password.
func (a *application) notePasswords(in *input) {
	note := func(what, name string, value any) {
		if text, _ := value.(string); text != "" && credential.MatchString(name) || passwordInURL.MatchString(text) {
			a.Notef(in, "The %s %s is plain text in the project, as it was in the input. Check it before you commit.", what, name)
		}
	}
	if data, _ := in.Object.Object["data"].(map[string]any); in.Is("v1", "ConfigMap") {
		for _, key := range slices.Sorted(maps.Keys(data)) {
			note("key", key, data[key])
		}
	}
	manifest.WalkMaps(in.Object.Object["spec"], func(fields map[string]any) {
		if name, is := fields["name"].(string); is {
			note("variable", name, fields["value"])
		}
		manifest.Walk([]any{fields["command"], fields["args"]}, "", func(_, text string) {
			if flag := credentialArgument.FindStringSubmatch(text); flag != nil {
				note("argument", flag[1], text)
			}
		})
	})
}
