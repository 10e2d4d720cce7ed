package check

import (
	"slices"
	"time"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/checkspec"
)

// CommandCheck is a Job beside the new pods.
type CommandCheck struct{ sealed }

// Command passes if the program exits with 0. It runs in a Job with the image, variables, Secrets and
// service account of the release's main container. TARGET_URL holds the address of a new pod, and an
// argument can use it as $(TARGET_URL). The Job has no sidecar, no init container and no claim.
//
// If the pod has Istio's sidecar, the address is that of a temporary Service for the new pods, as mutual TLS needs.
//
// The service's own NetworkPolicy admits the Job, which starts only once that policy is 6 seconds old. Other services
// admit it as they do the service. A proxy that a mesh injects must be a native sidecar, or the Job never ends.
func Command(command ...string) CommandCheck {
	return CommandCheck{}.with(func(c *checkspec.Command) { c.Words = slices.Clone(command) })
}

func (c CommandCheck) with(change func(*checkspec.Command)) CommandCheck {
	return CommandCheck{checkspec.Edit(c, func(s *checkspec.Spec) { s.Command = changed(s.Command, change) })}
}

// Image runs the program from another image. It still gets the release's variables and Secrets.
func (c CommandCheck) Image(image string) CommandCheck {
	return c.with(func(command *checkspec.Command) { command.Image = image })
}

// Attempts sets how often the Job may fail in a row before the check does. The default is 1.
func (c CommandCheck) Attempts(count int) CommandCheck { return CommandCheck{attempts(c, count)} }

// Timeout bounds one Job, with the pull of its image. The default is 5 minutes.
func (c CommandCheck) Timeout(limit time.Duration) CommandCheck {
	return CommandCheck{timeout(c, limit)}
}
