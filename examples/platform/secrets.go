package main

import (
	"cmp"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/secrets"
)

// Each Secret has its own key type, so that asking one for another's key does not compile.
type (
	databaseKey string
	signingKey  string
	paymentKey  string
)

const (
	appURL       databaseKey = "app-url"
	ownerURL     databaseKey = "owner-url"
	sessionKey   signingKey  = "session"
	webhookKey   signingKey  = "webhook"
	paymentToken paymentKey  = "token"
)

// credentials are separate Secrets, because a changed value rolls every user of its Secret.
type credentials struct {
	registry *secrets.Secret[secrets.RegistryKey]
	database *secrets.Secret[databaseKey]
	signing  *secrets.Secret[signingKey]
	carriers *secrets.Secret[string]
	// payments is nil unless the stack takes live payments.
	payments *secrets.Secret[paymentKey]
}

func (p *platform) deploySecrets(ctx *pulumi.Context) (*credentials, error) {
	cfg := config.New(ctx, "")
	var missing error
	secret := func(key string) pulumi.StringInput {
		value, err := cfg.TrySecret(key)
		missing = errors.Join(missing, err)
		return value
	}

	registry := secrets.NewRegistry("registry", secrets.RegistryLogin{
		Server:   pulumi.String(cmp.Or(cfg.Get("registry"), "localhost:5000")),
		Username: pulumi.String(cmp.Or(cfg.Get("registryUser"), "platform")),
		Password: secret("registryPassword"),
	})
	database := secrets.New("database", map[databaseKey]pulumi.StringInput{
		appURL:   secret("databaseUrl"),
		ownerURL: secret("databaseOwnerUrl"),
	})
	signing := secrets.New("signing", map[signingKey]pulumi.StringInput{
		sessionKey: secret("sessionKey"),
		webhookKey: secret("webhookKey"),
	})
	carriers := secrets.FromEnvFile("carriers", cmp.Or(cfg.Get("carriersFile"), "carriers.example.env"))
	var payments *secrets.Builder[paymentKey]
	if p.livePayments {
		payments = secrets.New("payments", map[paymentKey]pulumi.StringInput{paymentToken: secret("paymentToken")})
	}
	// Name every missing value at once.
	if missing != nil {
		return nil, missing
	}

	var c credentials
	var err error
	if c.registry, err = registry.InNamespace(p.namespace).Deploy(ctx); err != nil {
		return nil, err
	}
	if c.database, err = database.InNamespace(p.namespace).Deploy(ctx); err != nil {
		return nil, err
	}
	if c.signing, err = signing.InNamespace(p.namespace).Deploy(ctx); err != nil {
		return nil, err
	}
	if c.carriers, err = carriers.InNamespace(p.namespace).Deploy(ctx); err != nil {
		return nil, err
	}
	if payments != nil {
		if c.payments, err = payments.InNamespace(p.namespace).Deploy(ctx); err != nil {
			return nil, err
		}
	}
	return &c, nil
}
