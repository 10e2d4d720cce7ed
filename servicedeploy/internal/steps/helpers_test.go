package steps

import (
	"context"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session/sessiontest"
)

func run(r *sessiontest.Rig, step Step, w Write) error {
	return step(context.Background(), r.Session, w)
}
