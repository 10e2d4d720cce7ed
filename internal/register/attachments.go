package register

import (
	"fmt"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	networkingv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/networking/v1"
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/utilities"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	k8smeta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/service"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/source"
)

// addPrerequisites registers what must exist before a pod starts.
func (c *component) addPrerequisites() {
	plan := c.plan
	c.ServiceAccount = add(c, corev1.NewServiceAccount, "", plan.ServiceAccount)
	c.Role = add(c, rbacv1.NewRole, "", plan.Role)
	// The API server refuses a binding to a missing Role from anyone who is not an administrator.
	c.RoleBinding = add(c, rbacv1.NewRoleBinding, "", plan.RoleBinding, pulumi.DependsOn(append([]pulumi.Resource{}, c.children...)))
	c.NetworkPolicy = add(c, networkingv1.NewNetworkPolicy, "", plan.NetworkPolicy)
	c.addClaims()
}

// addNetwork registers the Service and the ways in to it.
func (c *component) addNetwork() {
	plan := c.plan
	c.URL = pulumi.String("").ToStringOutput()
	adopting := c.adopting("", serviceType)
	if plan.KeepServiceType {
		adopting = pulumi.Composite(adopting, pulumi.IgnoreChanges([]string{"spec.type"}))
	}
	if plan.Service != nil && len(plan.Service.Spec.Ports) > 0 {
		port := &plan.Service.Spec.Ports[0]
		port.Protocol = withoutDryRun(c, port.Protocol)
	}
	if c.Service = add(c, corev1.NewService, "", plan.Service, adopting); c.Service == nil {
		return
	}
	name := c.nameOf(c.Service.Metadata)
	plan.Outputs.Bind(service.ServiceName, name)
	address := plan.Address
	if address.Namespace == "" {
		address.Namespace = plan.Outputs.Add(namespaceOf(c.Service.Metadata))
	}
	c.URL = plan.Outputs.Input(address.URL(service.ServiceName)).ToStringOutput()
	if plan.GaveURL && !plan.ExactNames {
		c.checks = append(c.checks, name.ApplyT(func(actual string) (string, error) {
			if actual != plan.Name {
				return "", fmt.Errorf("%s: URL: the adopted Service is named %q, so the builder's URL is wrong; use the URL that Deploy returns", plan.Subject, actual)
			}
			return actual, nil
		}).(pulumi.StringOutput))
	}

	afterService := pulumi.DependsOn([]pulumi.Resource{c.Service})
	if c.Ingress = add(c, networkingv1.NewIngress, "", plan.Ingress, afterService); c.Ingress != nil {
		c.consume(plan.Ingress.Spec, c.Ingress.Metadata, c.Ingress.Spec)
	}
	if plan.Route != nil {
		c.Route = add(c, c.newRoute, "", plan.Route.Metadata, afterService)
	}
}

func (c *component) newRoute(
	ctx *pulumi.Context, name string, metadata *metav1.ObjectMetaArgs, opts ...pulumi.ResourceOption,
) (*apiextensions.CustomResource, error) {
	return apiextensions.NewCustomResource(ctx, name, &apiextensions.CustomResourceArgs{
		ApiVersion:  pulumi.String("gateway.networking.k8s.io/v1"),
		Kind:        pulumi.String("HTTPRoute"),
		Metadata:    metadata,
		OtherFields: kubernetes.UntypedArgs{"spec": c.plan.Outputs.Untyped(leaf.Tree(c.plan.Route.Spec))},
	}, utilities.PkgResourceDefaultOpts(opts)...) // Without the SDK's version, it would get a second default provider.
}

// nameOf returns a child's name in the cluster, without waiting for it if that is certain.
func (c *component) nameOf(metadata metav1.ObjectMetaOutput) pulumi.StringOutput {
	if c.plan.ExactNames {
		return pulumi.String(c.plan.Name).ToStringOutput()
	}
	return source.NameOr(metadata, c.plan.Name)
}

func namespaceOf(metadata metav1.ObjectMetaOutput) pulumi.StringOutput {
	return metadata.ApplyT(func(m metav1.ObjectMeta) string { return ptr.Deref(m.Namespace, k8smeta.NamespaceDefault) }).(pulumi.StringOutput)
}
