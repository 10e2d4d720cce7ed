package servicedeploy

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/plan"
)

// Identity is a service account of the service's own, named after it.
type Identity struct {
	// Annotations go on the account, for example to bind it to a cloud role.
	Annotations pulumi.StringMap
	// Rules are what it may do in the service's namespace.
	Rules []rbacv1.PolicyRule
}

// WithIdentity creates a service account for the service, in place of WithServiceAccount.
func (b *ServiceDeployment) WithIdentity(identity Identity) *ServiceDeployment {
	var own plan.Identity
	b.model().Pod.AddPublic("WithIdentity", &own.Annotations, identity.Annotations)
	for _, rule := range identity.Rules {
		own.Rules = append(own.Rules, *rule.DeepCopy())
	}
	plan.Attach(b.model(), own)
	return b
}

// WithServiceAccount runs the pods as an account that exists already, in place of WithIdentity.
func (b *ServiceDeployment) WithServiceAccount(name pulumi.StringInput) *ServiceDeployment {
	b.pod().WithServiceAccount(name)
	plan.Detach[plan.Identity](b.model())
	return b
}

// WithHardening meets the restricted Pod Security level. Every container runs as user 65532 with
// no capabilities, a read-only root and a writable /tmp. The pod gets no API token unless it has
// WithAPIToken or an Identity with rules.
//
// Every container is also in the group 65532, which can write to the volumes, and the containers share /tmp. WithUser,
// WithFSGroup and WithCapabilities change that. The restricted level allows only NET_BIND_SERVICE, and no hostPath
// volume.
func (b *ServiceDeployment) WithHardening() *ServiceDeployment {
	b.pod().WithHardening()
	return b
}

// ClusterUser makes WithUser set no user and no group, also under WithHardening. OpenShift then assigns them from
// the namespace's range. Elsewhere the image's own count, and a hardened image must name a user other than root by number.
const ClusterUser = pod.ClusterUser

// WithUser runs every container as that user. One group may follow, as in WithUser(1000, 2000). The
// default group has the user's id.
func (b *ServiceDeployment) WithUser(id int, group ...int) *ServiceDeployment {
	b.pod().WithUser(id, group...)
	return b
}

// WithFSGroup gives the pod's volumes to the group id, and puts every container in that group too.
func (b *ServiceDeployment) WithFSGroup(id int) *ServiceDeployment {
	b.pod().WithFSGroup(id)
	return b
}

// WithAPIToken mounts the service account's token, also under WithHardening.
func (b *ServiceDeployment) WithAPIToken() *ServiceDeployment {
	b.pod().WithAPIToken()
	return b
}
