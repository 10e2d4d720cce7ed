package main

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
)

type importCommand struct {
	selection
	out   string
	files []string
}

func newImport() *cobra.Command {
	c := &importCommand{}
	cmd := &cobra.Command{
		Use: "import --out DIR [-f FILE|DIR|-]", Args: cobra.NoArgs, RunE: c.run,
		Short: "Write a Pulumi project from manifests, or one that adopts a live namespace",
		Example: "  servicedeploy import --out shop -f k8s/\n  helm template shop ./chart | servicedeploy import --out shop -f -\n" +
			"  servicedeploy import --out shop -n shop",
	}
	c.addTo(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().StringVar(&c.out, "out", "", "the `directory` to write the project to")
	cmd.Flags().StringArrayVarP(&c.files, "filename", "f", nil, "a `file` or folder of manifests, or - for standard input; may be repeated")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, _ []string) error {
	dir, err := filepath.Abs(c.out)
	if err != nil || c.out == "" {
		return errors.Join(errors.New("--out is not a folder's name; pass one such as --out shop"), err)
	}
	set, err := c.read(cmd)
	if err != nil {
		return err
	}
	options := importer.Options{Name: filepath.Base(dir), Namespace: c.overrides.Context.Namespace, Context: c.overrides.CurrentContext}
	if c.kubeconfig != "" {
		if options.Kubeconfig, err = filepath.Abs(c.kubeconfig); err != nil {
			return err
		}
	}
	project, err := importer.Import(set, options)
	if err != nil {
		return err
	}
	if err := project.Write(c.out); err != nil {
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), project.Report(c.out))
	return err
}

func (c *importCommand) read(cmd *cobra.Command) (*manifest.Set, error) {
	if len(c.files) > 0 && c.selector != "" {
		return nil, errors.New("--selector chooses among live objects; leave it out, or leave out -f")
	} else if len(c.files) > 0 {
		return manifest.Read(c.files, cmd.InOrStdin())
	}
	cluster, err := c.connect()
	if err != nil {
		return nil, err
	}
	// One request for each kind, of which some are deprecated.
	config := rest.CopyConfig(cluster.config)
	config.Timeout, config.QPS, config.WarningHandler = requestTimeout, -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return manifest.ReadNamespace(cmd.Context(), cluster.served, client, cluster.namespace, c.selector)
}
