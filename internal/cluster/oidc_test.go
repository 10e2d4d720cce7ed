package cluster

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func idToken(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())) + ".c2ln"
}

func TestOIDC(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "absent"))
	valid, expired := idToken(time.Now().Add(time.Hour)), idToken(time.Now().Add(-time.Hour))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Connection", "close")
		switch {
		case r.URL.Path != "/token":
			fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
		case r.FormValue("refresh_token") == "good":
			fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q}`, valid)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant"}`)
		}
	}))
	defer issuer.Close()

	for name, c := range map[string]struct {
		token, refresh  string
		noFile, refused bool
	}{
		"valid":                    {token: valid},
		"renewed":                  {token: expired, refresh: "good"},
		"renewed with no file":     {token: expired, refresh: "good", noFile: true},
		"expired":                  {token: expired, refused: true},
		"its refresh token is too": {token: expired, refresh: "hunter2", refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := clustertest.New(t)
			// Credentials are sent only over TLS.
			api := httptest.NewTLSServer(s)
			defer api.Close()
			config, err := Settings{Kubeconfig: fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a,
				contexts: [{name: a, context: {cluster: a, user: a}}],
				clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}],
				users: [{name: a, user: {auth-provider: {name: oidc,
					config: {idp-issuer-url: %q, client-id: %q, id-token: %q, refresh-token: %q}}}}]}`,
				api.URL, issuer.URL, name, c.token, c.refresh)}.RESTConfig()
			require.NoError(t, err)
			if c.noFile {
				config.AuthConfigPersister = nil
			}
			cluster, err := New(config)
			require.NoError(t, err)

			_, err = Pods.In(cluster, "shop").List(t.Context(), nil)
			if c.refused {
				require.ErrorContains(t, err, "log in again")
				assert.NotContains(t, err.Error(), "hunter2")
				assert.True(t, Permanent(err) && Denied(err))
				return
			}
			require.NoError(t, err)
			assert.Equal(t, "Bearer "+valid, s.Requests()[0].Header.Get("Authorization"))
		})
	}
}
