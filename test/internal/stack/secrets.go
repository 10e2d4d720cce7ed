//go:build e2e

package stack

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/stretchr/testify/require"
)

// shortestSecret keeps a form of a secret from turning up in a name or a ciphertext by chance.
const shortestSecret = 6

// secret is a value, and the ways in which it could be written.
type secret struct {
	value string
	forms []string
}

// Secret returns value. From now on, an operation fails the test if it leaves the value in its output
// or in the state, as it is, in JSON or in base64. Call it outside the program.
func (s *Stack) Secret(value string) string {
	s.t.Helper()
	require.GreaterOrEqual(s.t, len(value), shortestSecret, "the secret %q is too short to search for", value)
	forms := []string{value}
	for _, escapeHTML := range []bool{false, true} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		require.NoError(s.t, encoder.Encode(value))
		forms = append(forms, quoted.String()[1:quoted.Len()-len("\"\n")])
	}
	// Inside a longer value, such as a registry login, it may start at any byte of a base64 group.
	// The characters at its edges then depend on its neighbours.
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), value...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	s.secrets = append(s.secrets, secret{value, forms})
	return value
}

// RequireNoLeak searches output, and the exported and stored state, for the stack's secrets. The
// operations call it themselves; it is for work done through [Stack.Auto].
func (s *Stack) RequireNoLeak(output string) {
	s.t.Helper()
	if len(s.secrets) == 0 {
		return
	}
	s.requireNoSecretIn("the output", output)
	s.requireNoSecretIn("the exported state", s.ExportedState())
	s.requireNoSecretIn("the stored state", s.StoredState())
}

func (s *Stack) requireNoSecretIn(place, text string) {
	s.t.Helper()
	for _, secret := range s.secrets {
		for _, form := range secret.forms {
			if i := strings.Index(text, form); i >= 0 {
				s.t.Fatalf("the secret %q is in %s:\n%s", secret.value, place, text[max(i-400, 0):min(i+len(form)+100, len(text))])
			}
		}
	}
}
