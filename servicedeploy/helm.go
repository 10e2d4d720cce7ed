package servicedeploy

import (
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/engine"
)

// LeaveHelm empties a Helm release in the next update, so that `helm uninstall` deletes none of its objects and runs
// none of its hooks. [ServiceDeployment.AdoptExisting] does that only for a service and what its pods name. Remove the call
// once the release is uninstalled.
//
// It needs the right to list and patch the namespace's Secrets. opts choose the cluster with [pulumi.Provider] or a parent.
func LeaveHelm(ctx *pulumi.Context, namespace, release string, opts ...pulumi.ResourceOption) error {
	const call = "LeaveHelm"
	var problems problem.List
	opts = checkFinalCall(&problems, call, ctx, opts)
	pod.CheckName(&problems, call, "namespace", namespace, validation.IsDNS1123Label)
	pod.CheckName(&problems, call, "release", release, validation.IsDNS1123Subdomain)
	if err := problems.Err(fmt.Sprintf("Helm release %q", release)); err != nil {
		return err
	}
	return engine.LeaveHelm(ctx, namespace, release, opts)
}
