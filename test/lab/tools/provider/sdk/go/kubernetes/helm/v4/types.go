// Package helm has the fields that the provider's Helm component needs in order to compile.
package helm

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

type (
	// RepositoryOptsInput is the input form of RepositoryOpts.
	RepositoryOptsInput interface{ pulumi.Input }
	// PostRendererInput is the input form of PostRenderer.
	PostRendererInput interface{ pulumi.Input }

	// RepositoryOpts says how to reach a chart's repository.
	RepositoryOpts struct {
		Repo, Username, Password  *string
		CaFile, CertFile, KeyFile pulumi.AssetOrArchive
	}

	// PostRenderer is a command that edits a rendered chart.
	PostRenderer struct {
		Command string
		Args    []string
	}
)
