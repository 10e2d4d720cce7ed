package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

type config struct {
	dir, stack, statusDir string
	once, verbose         bool
	spec                  syncer.Spec
}

func parseFlags(args []string, usage io.Writer) (config, error) {
	cfg := config{spec: syncer.Spec{Enabled: true}}
	flags := flag.NewFlagSet("drift", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&cfg.dir, "dir", ".", "the Pulumi project's `directory`")
	flags.StringVar(&cfg.stack, "stack", "", "the stack's `name` (required)")
	policy := flags.String("policy", string(syncer.Observe), "observe or apply")
	flags.BoolVar(&cfg.once, "once", false, "run once and exit: 0 in sync, 1 error, 2 drift, 3 locked")
	flags.Func("period", "the `pause` between runs, such as 10m or 1d (default 1m)", func(text string) (err error) {
		cfg.spec.Period, err = syncer.ParsePeriod(text)
		return err
	})
	flags.StringVar(&cfg.spec.Schedule, "schedule", "", "a `cron` schedule, in place of -period")
	flags.StringVar(&cfg.spec.TimeZone, "time-zone", "", "the schedule's `zone` (default UTC)")
	flags.StringVar(&cfg.statusDir, "status-dir", "", "the `directory` for the daemon's status (default .drift in the project)")
	flags.BoolVar(&cfg.verbose, "v", false, "show Pulumi's output, which can hold values")
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}
	cfg.spec.Policy = syncer.Policy(*policy)
	if cfg.statusDir == "" {
		cfg.statusDir = filepath.Join(cfg.dir, ".drift")
	}

	_, err := cfg.spec.Annotations("") // Reports a bad spec before Pulumi is started.
	if cfg.stack == "" {
		err = errors.Join(err, errors.New("no stack is named: pass -stack"))
	}
	if flags.NArg() > 0 {
		err = errors.Join(err, fmt.Errorf("argument %q is not a flag: see -help", flags.Arg(0)))
	}
	if cfg.once && (cfg.spec.Period != 0 || cfg.spec.Schedule != "") {
		err = errors.Join(err, errors.New("-once runs now, and takes no -period or -schedule: remove one of them"))
	}
	return cfg, err
}
