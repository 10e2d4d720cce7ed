package cluster

import (
	"regexp"

	// It registers `auth-provider: oidc`, which Pulumi's provider supports too.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)

// loginExpired matches the failures of an OIDC login that only a new login
// cures. The plugin gives them no type.
var loginExpired = regexp.MustCompile(`No valid id-token|ID Token is not a valid JWT|did not contain an id_token|` +
	`failed to refresh token: .*(invalid_grant|invalid_client|: 40[013] )`)

// keepInMemory stands in where a config has no file to save renewed tokens to.
// The plugin would panic without it.
type keepInMemory struct{}

func (keepInMemory) Persist(map[string]string) error { return nil }
