package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

func TestFlags(t *testing.T) {
	cfg, err := parseFlags(strings.Fields("-dir infra -stack prod -policy apply -period 1d"), io.Discard)
	require.NoError(t, err)
	require.Equal(t, config{
		dir: "infra", stack: "prod", statusDir: "infra/.drift",
		spec: syncer.Spec{Enabled: true, Period: 24 * time.Hour, Policy: syncer.Apply},
	}, cfg)
}

func TestBadFlagsAreErrorsAndNotDrift(t *testing.T) {
	for args, want := range map[string]string{
		"":                        "pass -stack",
		"-stack prod -policy fix": `policy "fix" is unknown`,
		"-stack prod -period 0s":  "not positive",
		"-stack prod -period 1m -schedule @daily": "keep one",
		"-stack prod -once -period 1m":            "-once runs now",
		"-stack prod apply":                       `"apply" is not a flag`,
	} {
		err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard)
		require.ErrorContains(t, err, want)
		require.Equal(t, 1, exitCode(err))
	}
}

func TestExitCodes(t *testing.T) {
	require.Equal(t, 0, exitCode(nil))
	require.Equal(t, 1, exitCode(errors.New("no backend")))
	require.Equal(t, 2, exitCode(fmt.Errorf("%w: api", syncer.ErrOutOfSync)))
	require.Equal(t, 3, exitCode(fmt.Errorf("%w: locked", syncer.ErrPostponed)))
}
