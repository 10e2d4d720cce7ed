//go:build e2e

package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
)

// Result is what one operation did.
type Result struct {
	// Changes has an entry such as "update Deployment api" for each resource that was not left alone.
	// Those of an update, refresh or destroy leave out what its preview showed.
	Changes []string
	// Text is everything that the operation printed, in its preview too.
	Text string
	// PreviewFailed is true if the operation failed before it could change anything.
	PreviewFailed bool
}

// Destructive returns the changes that delete or replace something.
func (r Result) Destructive() []string {
	return slices.DeleteFunc(slices.Clone(r.Changes), func(change string) bool {
		return !strings.HasPrefix(change, "delete ") && !strings.HasPrefix(change, "replace ")
	})
}

// pastPreview matches the heading that Pulumi prints once the preview has passed.
var pastPreview = regexp.MustCompile(`(?m)^(Updating|Refreshing|Destroying) \(` + name + `\)`)

// recordWrite runs an update, refresh or destroy with its preview, and with further flags.
func (s *Stack) recordWrite(run func() error, flags ...string) (Result, error) {
	s.t.Helper()
	// The Automation API's own event stream panics on a second phase. A file starts anew for it.
	eventLog := filepath.Join(s.t.TempDir(), "events.json")
	s.cli.flags, s.cli.printed = append(flags, "--event-log", eventLog), ""
	err := run()
	s.cli.flags = nil

	result := Result{Text: s.cli.printed}
	if pastPreview.MatchString(result.Text) {
		result.Changes = changes(s.readEvents(eventLog))
	} else {
		require.Error(s.t, err, "the output has no sign that the preview ended:\n%s", result.Text)
		result.PreviewFailed = true
	}
	s.finish(result.Text)
	return result, err
}

func (s *Stack) readEvents(path string) (all []apitype.EngineEvent) {
	s.t.Helper()
	file, err := os.Open(path)
	require.NoError(s.t, err)
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var event apitype.EngineEvent
		require.NoError(s.t, decoder.Decode(&event))
		all = append(all, event)
	}
	return all
}

func (s *Stack) recordPreview(opts ...optpreview.Option) (Result, error) {
	s.t.Helper()
	// The stream is never closed if the CLI fails before it connects.
	stream, ended, collected := make(chan events.EngineEvent), make(chan struct{}), make(chan []apitype.EngineEvent)
	go func() {
		var all []apitype.EngineEvent
		for open := true; open; {
			var event events.EngineEvent
			select {
			case event, open = <-stream:
				all = append(all, event.EngineEvent)
			case <-ended:
				open = false
			}
		}
		collected <- all
	}()
	preview, err := s.Auto.Preview(context.Background(), append(opts, optpreview.EventStreams(stream), optpreview.Diff())...)
	close(ended)

	result := Result{Changes: changes(<-collected), Text: preview.StdOut + preview.StdErr, PreviewFailed: err != nil}
	if err != nil {
		result.Text = err.Error()
	}
	s.finish(result.Text)
	return result, err
}

// finish ends every operation, failed or not.
func (s *Stack) finish(text string) {
	s.t.Helper()
	s.lastText = text
	s.RequireNoLeak(text)
}

func changes(all []apitype.EngineEvent) (seen []string) {
	for _, event := range all {
		if event.ResourcePreEvent == nil {
			continue
		}
		step := event.ResourcePreEvent.Metadata
		if slices.Contains([]apitype.OpType{apitype.OpCreate, apitype.OpUpdate, apitype.OpReplace, apitype.OpDelete}, step.Op) {
			urn := resource.URN(step.URN)
			seen = append(seen, fmt.Sprintf("%s %s %s", step.Op, urn.Type().Name(), urn.Name()))
		}
	}
	slices.Sort(seen)
	return seen
}
