package plan

import (
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	prbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// The keys of an Identity's objects.
const (
	AccountKey     = "account"
	RoleKey        = "role"
	RoleBindingKey = "role binding"
)

// Identity is a service account of the service's own.
type Identity struct {
	Annotations map[string]string
	Rules       []rbacv1.PolicyRule
}

func (Identity) phase() phase { return beforePod }

func (i Identity) attach(r *renderer) {
	const call = "WithIdentity"
	name := r.def.Name()
	pod.CheckAnnotations(&r.problems, call, i.Annotations)
	r.draft.ServiceAccount = name
	account := &corev1.ServiceAccount{ObjectMeta: r.metadata(name, i.Annotations)}
	r.add(Object{Key: AccountKey, Construct: typed(pcorev1.NewServiceAccount), Value: account})
	if len(i.Rules) == 0 {
		return
	}
	for n, rule := range i.Rules {
		if len(rule.NonResourceURLs) > 0 {
			r.problems.Addf(call, "Rules[%d] has NonResourceURLs, which only a ClusterRole can grant; remove them", n)
		} else if len(rule.Verbs) == 0 || len(rule.Resources) == 0 || len(rule.APIGroups) == 0 {
			r.problems.Addf(call, "Rules[%d] is incomplete; set Verbs, Resources and APIGroups (\"\" is the core group)", n)
		}
	}
	r.draft.Security.APIToken = true // Rules are useless without it.
	r.add(Object{Key: RoleKey, Construct: typed(prbacv1.NewRole), Value: &rbacv1.Role{ObjectMeta: r.metadata(name, nil), Rules: i.Rules}})
	binding := &rbacv1.RoleBinding{
		ObjectMeta: r.metadata(name, nil),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		// An empty namespace means that of the binding.
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: r.def.Pod.Namespace}},
	}
	// The API server refuses a binding to a missing Role from anyone who is not an administrator.
	r.add(Object{Key: RoleBindingKey, After: []string{AccountKey, RoleKey}, Construct: typed(prbacv1.NewRoleBinding), Value: binding})
}
