package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/spf13/cobra"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
)

type driftCommand struct {
	dir, stack, policy, period, statusDir string
	spec                                  syncer.Spec
	output                                format
	verbose                               bool
}

func newDrift() *cobra.Command {
	d := &driftCommand{}
	cmd := &cobra.Command{
		Use: "drift --stack NAME", Args: cobra.NoArgs, RunE: d.run,
		Short:   "Compare the cluster with a Pulumi stack's program, once or on a schedule",
		Example: "  servicedeploy drift --stack prod\n  servicedeploy drift --stack prod --policy apply --period 10m",
	}
	d.output.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&d.stack, "stack", "s", "", "the stack's `name`")
	flags.StringVarP(&d.dir, "cwd", "C", ".", "the Pulumi project's `directory`")
	flags.StringVar(&d.policy, "policy", string(syncer.Observe), "observe, or apply to repair what is safe to")
	flags.StringVar(&d.period, "period", "", "keep running, with this `pause` between checks, such as 10m or 1d")
	flags.StringVar(&d.spec.Schedule, "schedule", "", "keep running, on this `cron` schedule")
	flags.StringVar(&d.spec.TimeZone, "time-zone", "", "the schedule's `zone` (default UTC)")
	flags.StringVar(&d.statusDir, "status-dir", "", "the `directory` for the status of a repeating run (default: .drift in the project)")
	flags.BoolVarP(&d.verbose, "verbose", "v", false, "show Pulumi's output, which can hold values")
	completeFlag(cmd, "policy", func(*cobra.Command) []string { return []string{string(syncer.Observe), string(syncer.Apply)} })
	cobra.CheckErr(cmd.MarkFlagRequired("stack"))
	return cmd
}

// readSpec reports a mistake before Pulumi is started.
func (d *driftCommand) readSpec() (repeats bool, err error) {
	d.spec.Enabled, d.spec.Policy = true, syncer.Policy(d.policy)
	if d.period != "" {
		if d.spec.Period, err = syncer.ParsePeriod(d.period); err != nil {
			return false, err
		}
	}
	if repeats = d.period != "" || d.spec.Schedule != ""; repeats && d.output != "" {
		return false, errors.New("--output is for a single check; with --period or --schedule, read the JSON file in --status-dir")
	}
	_, err = d.spec.Annotations("")
	return repeats, err
}

func (d *driftCommand) run(cmd *cobra.Command, _ []string) error {
	repeats, err := d.readSpec()
	if err != nil {
		return err
	}
	stack, err := auto.SelectStackLocalSource(cmd.Context(), d.stack, d.dir)
	if err != nil {
		return fmt.Errorf("the project in %s has no stack %q that can be opened; check --cwd, --stack and 'pulumi login': %w",
			d.dir, d.stack, err)
	}
	options := drift.Options{Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))}
	if d.verbose {
		options.Output = cmd.ErrOrStderr()
	}
	if repeats {
		return d.keepChecking(cmd.Context(), drift.Func(stack, options), options.Logger)
	}
	check := drift.Check
	if d.spec.Policy == syncer.Apply {
		check = drift.Repair
	}
	report, err := check(cmd.Context(), stack, options)
	if err != nil {
		return err
	}
	return cmp.Or(d.print(cmd.OutOrStdout(), report), report.Err())
}

func (d *driftCommand) keepChecking(ctx context.Context, sync syncer.Func, logger *slog.Logger) error {
	store, err := syncer.FileStore(cmp.Or(d.statusDir, filepath.Join(d.dir, ".drift")))
	if err != nil {
		return err
	}
	loop, err := syncer.New(store, sync, syncer.Options{Logger: logger})
	if err != nil {
		return err
	}
	if err := loop.Set(d.stack, d.spec); err != nil {
		return err
	}
	return loop.Run(ctx)
}

func (d *driftCommand) print(out io.Writer, report drift.Report) error {
	var text strings.Builder
	for _, each := range report.Repaired {
		fmt.Fprintln(&text, "repaired:", each)
	}
	for _, each := range report.Differences {
		fmt.Fprintln(&text, "drift:", each)
	}
	inSync, empty := len(report.Differences) == 0, []drift.Difference{}
	if inSync {
		text.WriteString("in sync\n")
	}
	// A list without items is [] to scripts, and never null.
	repaired, differences := append(empty, report.Repaired...), append(empty, report.Differences...)
	return d.output.print(out, map[string]any{"inSync": inSync, "repaired": repaired, "differences": differences}, text.String())
}
