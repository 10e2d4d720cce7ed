// Command drift finds, and on request repairs, drift in a Pulumi stack: once for CI, or as a daemon.
//
//	drift -dir ./infra -stack prod -once
//	drift -dir ./infra -stack prod -policy apply -period 10m
//
// With -once it exits 0 if the stack is in sync, 1 on an error, 2 if drift remains and 3 if the stack is
// locked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/drift"
)

const (
	exitInSync = iota
	exitError
	exitDrift
	exitLocked
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A repair is left to finish, so let a second signal end the process.
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	code := exitCode(err)
	if code == exitError || code == exitLocked {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func exitCode(err error) int {
	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return exitInSync
	case errors.Is(err, syncer.ErrOutOfSync):
		return exitDrift
	case errors.Is(err, syncer.ErrPostponed):
		return exitLocked
	default:
		return exitError
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	cfg, err := parseFlags(args, stderr)
	if err != nil {
		return err
	}
	stack, err := auto.SelectStackLocalSource(ctx, cfg.stack, cfg.dir)
	if err != nil {
		return fmt.Errorf("cannot open stack %q in %s: %w", cfg.stack, cfg.dir, err)
	}
	opts := drift.Options{Logger: slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	if cfg.verbose {
		opts.Output = stderr
	}
	if cfg.once {
		return once(ctx, stack, cfg.spec.Policy, opts, stdout)
	}
	return daemon(ctx, stack, cfg, opts)
}

func once(ctx context.Context, stack auto.Stack, policy syncer.Policy, opts drift.Options, stdout io.Writer) error {
	run := drift.Check
	if policy == syncer.Apply {
		run = drift.Repair
	}
	report, err := run(ctx, stack, opts)
	if err != nil {
		return err
	}
	var text string
	for _, d := range report.Repaired {
		text += fmt.Sprintln("repaired:", d)
	}
	for _, d := range report.Differences {
		text += fmt.Sprintln("drift:", d)
	}
	if len(report.Differences) == 0 {
		text += "in sync\n"
	}
	if _, err := io.WriteString(stdout, text); err != nil {
		return err
	}
	return report.Err()
}

func daemon(ctx context.Context, stack auto.Stack, cfg config, opts drift.Options) error {
	store, err := syncer.FileStore(cfg.statusDir)
	if err != nil {
		return err
	}
	loop, err := syncer.New(store, drift.Func(stack, opts), syncer.Options{Logger: opts.Logger})
	if err != nil {
		return err
	}
	if err := loop.Set(cfg.stack, cfg.spec); err != nil {
		return err
	}
	return loop.Run(ctx)
}
