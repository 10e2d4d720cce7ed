package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

// mode says how a stack runs the services.
type mode string

const (
	production mode = "production"
	monopod    mode = "monopod"
	suspended  mode = "suspended"
)

// settings are the stack's config, apart from its secrets.
type settings struct {
	mode          mode
	namespaceName string
	defaultImage  string
	images        map[string]string
	livePayments  bool
}

func readSettings(ctx *pulumi.Context) (settings, error) {
	cfg := config.New(ctx, "")
	s := settings{
		mode:          cmp.Or(mode(cfg.Get("mode")), production),
		namespaceName: cmp.Or(cfg.Get("namespace"), "platform-"+ctx.Stack()),
		defaultImage:  cmp.Or(cfg.Get("image"), "localhost:5000/app:1"),
	}
	if s.mode != production && s.mode != monopod && s.mode != suspended {
		return s, fmt.Errorf("config mode is %q; set it to %s, %s or %s", s.mode, production, monopod, suspended)
	}
	if err := cfg.GetObject("images", &s.images); err != nil {
		return s, fmt.Errorf("config images must map workloads to images: %w", err)
	}
	// GetBool would read a typing mistake as false.
	var err error
	if s.livePayments, err = cfg.TryBool("livePayments"); err != nil && !errors.Is(err, config.ErrMissingVar) {
		return s, fmt.Errorf("config livePayments must be true or false: %w", err)
	}
	return s, nil
}

// image returns the image of the named workload.
func (s settings) image(name string) pulumi.StringInput {
	return pulumi.String(cmp.Or(s.images[name], s.defaultImage))
}
