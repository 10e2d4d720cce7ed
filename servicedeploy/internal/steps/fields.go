package steps

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
)

// DropDefaultStrategy lets an adopted Deployment go to Recreate. Nobody owns the rolling update that the
// server filled in, so an apply would keep it, and be refused.
func DropDefaultStrategy(ctx context.Context, s session.Session, w Write) error {
	strategy, _, _ := unstructured.NestedString(w.Sent, "spec", "strategy", "type")
	_, rolls, _ := unstructured.NestedFieldNoCopy(w.Stored, "spec", "strategy", "rollingUpdate")
	if w.Preview || !rolls || strategy != string(appsv1.RecreateDeploymentStrategyType) {
		return nil
	}
	object, err := session.Decode[session.Object](w.Stored)
	if err != nil {
		return err
	}
	return s.Precaution(ctx, "change the strategy of the "+session.Describe(object), func() error {
		patch := session.Tree{"metadata": session.Tree{"uid": object.UID},
			"spec": session.Tree{"strategy": session.Tree{"type": strategy, "rollingUpdate": nil}}}
		_, err := session.Alike[session.Object](s, object).Patch(ctx, object.Name, types.MergePatchType, patch, session.Creator)
		return err
	})
}

// GiveFields is a step after a create. See session.GiveFields.
func GiveFields(ctx context.Context, s session.Session, w Write) error {
	object, err := session.Decode[session.Object](w.Stored)
	if err != nil {
		return err
	}
	return session.GiveFields(ctx, s, object, w.Manager())
}

// EndAmendment is a step after an update. A server-side apply removes the note of an amendment, and a client-side one leaves it.
func EndAmendment(ctx context.Context, s session.Session, w Write) error {
	object, err := session.Decode[session.Object](w.Stored)
	if err != nil || !session.IsAmended(object) || s.Unreachable != nil {
		return err
	}
	return session.Annotate(ctx, s, object, stored.RolledBackAnnotation, nil)
}
