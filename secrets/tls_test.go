package secrets

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/deploytest"
)

func newPair(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestTLS(t *testing.T) {
	certificate, key := newPair(t)
	stack := deploytest.Run(t, func(ctx *pulumi.Context) error {
		_, err := NewTLS("web", pulumi.String(certificate), pulumi.String(key)).Deploy(ctx)
		return err
	}, deploytest.RevealSecrets())
	secret := deploytest.Get[corev1.Secret](t, stack, "web")
	assert.Equal(t, corev1.SecretTypeTLS, secret.Type)
	assert.Equal(t, map[string][]byte{corev1.TLSCertKey: []byte(certificate), corev1.TLSPrivateKeyKey: []byte(key)}, secret.Data)
}

// Mocks skip this check, so the test calls what Deploy would.
func TestTLSOutputsMustMatch(t *testing.T) {
	certificate, key := newPair(t)
	_, otherKey := newPair(t)
	draft := NewTLS("web", deploytest.Unknown(), deploytest.Unknown()).model()

	_, err := draft.encode(map[string]string{"tls.crt": certificate, "tls.key": key})
	require.NoError(t, err)
	_, err = draft.encode(map[string]string{"tls.crt": certificate, "tls.key": otherKey})
	assert.ErrorContains(t, err, "not a matching pair")
}
