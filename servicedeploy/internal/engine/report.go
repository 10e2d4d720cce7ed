package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/release"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/report"
)

// The variables that name the files for an update's report.
const (
	jsonReportVariable     = "SERVICEDEPLOY_REPORT_JSON"
	markdownReportVariable = "SERVICEDEPLOY_REPORT_MARKDOWN"
)

// reporter has a row for each workload of a program.
type reporter struct {
	mutex  sync.Mutex
	rows   report.Report
	warned bool
}

// row is the place of one workload in its program's report.
type row struct {
	ctx   *pulumi.Context
	index int
	// release is nil until the workload is declared.
	release atomic.Pointer[release.Release]
}

func newRow(ctx *pulumi.Context, first report.Row) *row {
	all := outputs.PerRun[reporter](ctx)
	all.mutex.Lock()
	defer all.mutex.Unlock()
	first.Verdict, first.From, first.To = report.NotStarted, []string{}, []string{}
	all.rows = append(all.rows, first)
	return &row{ctx: ctx, index: len(all.rows) - 1}
}

// edit also writes the files, since nothing says when an update that fails is over.
func (r *row) edit(change func(*report.Row)) {
	if r.ctx.DryRun() || r.ctx.RunningWithMocks() {
		return
	}
	all := outputs.PerRun[reporter](r.ctx)
	all.mutex.Lock()
	defer all.mutex.Unlock()
	change(&all.rows[r.index])
	var err error
	if path := os.Getenv(jsonReportVariable); path != "" {
		text, failure := all.rows.JSON()
		err = errors.Join(failure, os.WriteFile(path, append(text, '\n'), 0o644))
	}
	if path := os.Getenv(markdownReportVariable); path != "" {
		err = errors.Join(err, os.WriteFile(path, all.rows.Markdown(), 0o644))
	}
	if err != nil && !all.warned {
		all.warned = true
		text := fmt.Sprintf("The report cannot be written; correct %s or %s: %v", jsonReportVariable, markdownReportVariable, err)
		_ = r.ctx.Log.Warn(text, nil)
	}
}

// follow takes over what the release says of itself, once that has begun.
func (r *row) follow() {
	from := r.release.Load()
	if from == nil || from.Row().Verdict == report.NotStarted {
		return
	}
	r.edit(func(row *report.Row) {
		now := from.Row()
		row.Verdict, row.Cause, row.Seconds = now.Verdict, cmp.Or(now.Cause, row.Cause), now.Seconds
		if now.From != nil {
			row.From = now.From
		}
		if now.To != nil {
			row.To = now.To
		}
	})
}

// ended follows the work of a hook.
func (r *row) ended(err error) {
	r.follow()
	r.fail(err, "")
}

// finish is for a workload whose marker is up to date.
func (r *row) finish() {
	r.follow()
	r.edit(func(row *report.Row) {
		if row.Verdict == report.NotStarted {
			row.Verdict = report.Unchanged
		}
	})
}

// fail keeps the first error that is the workload's own. cause is empty where the release knows it.
func (r *row) fail(err error, cause string) {
	if err == nil || errors.Is(err, release.ErrFailed) || errors.Is(err, release.ErrStopped) || errors.As(err, new(ofOthers)) {
		return
	}
	r.edit(func(row *report.Row) {
		if row.Error, row.Cause = cmp.Or(row.Error, err.Error()), cmp.Or(row.Cause, cause); row.Verdict == report.NotStarted {
			row.Verdict = report.Stopped
		}
	})
}

// reportOf returns the rows as they are now.
func reportOf(ctx *pulumi.Context, rows []*row) (some report.Report) {
	all := outputs.PerRun[reporter](ctx)
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, r := range rows {
		some = append(some, all.rows[r.index])
	}
	return some
}
