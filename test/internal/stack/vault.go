//go:build e2e

package stack

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
)

// secretsProvider keeps each stack's key in [startVault]. Pulumi encrypts the state with that key as it
// would with a passphrase's, whose derivation costs every command over a second.
const secretsProvider = "hashivault://test"

// startVault returns the address of a stand-in for Vault's transit engine, which hands the key back as it is.
func startVault(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, Ciphertext string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		key := cmp.Or(request.Plaintext, request.Ciphertext)
		// Pulumi reports a broken answer.
		_ = json.NewEncoder(w).Encode(map[string]any{"data": map[string]string{"plaintext": key, "ciphertext": key}})
	}))
	t.Cleanup(server.Close)
	return server.URL
}
