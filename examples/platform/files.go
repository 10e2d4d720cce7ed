package main

import (
	_ "embed"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/configmaps"
)

var (
	//go:embed config/routes.yaml
	routes string
	//go:embed config/synonyms.txt
	synonyms string
)

// configFiles are in a ConfigMap each, so that an edit rolls only the service that reads it.
type configFiles struct {
	routes, synonyms configmaps.Ref
}

func (p *platform) deployConfigFiles(ctx *pulumi.Context) (configFiles, error) {
	gateway, err := configmaps.New("gateway", pulumi.StringMap{"routes.yaml": pulumi.String(routes)}).
		InNamespace(p.namespace).
		Deploy(ctx)
	if err != nil {
		return configFiles{}, err
	}
	search, err := configmaps.New("search", pulumi.StringMap{"synonyms.txt": pulumi.String(synonyms)}).
		InNamespace(p.namespace).
		Deploy(ctx)
	if err != nil {
		return configFiles{}, err
	}
	return configFiles{routes: gateway.Key("routes.yaml"), synonyms: search.Key("synonyms.txt")}, nil
}
