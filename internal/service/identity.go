package service

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

func (r *renderer) addIdentity() {
	const call = "WithIdentity"
	if r.Identity == nil {
		return
	}
	name := r.Name()
	pod.CheckAnnotations(&r.problems, call, r.Identity.Annotations)
	r.Pod.ServiceAccount = name
	r.plan.ServiceAccount = &corev1.ServiceAccount{ObjectMeta: r.metadata(name, r.Identity.Annotations)}
	if len(r.Identity.Rules) == 0 {
		return
	}
	for i, rule := range r.Identity.Rules {
		if len(rule.NonResourceURLs) > 0 {
			r.problems.Addf(call, "Rules[%d] has NonResourceURLs, which only a ClusterRole can grant; remove them", i)
		} else if len(rule.Verbs) == 0 || len(rule.Resources) == 0 || len(rule.APIGroups) == 0 {
			r.problems.Addf(call, "Rules[%d] is incomplete; set Verbs, Resources and APIGroups (\"\" is the core group)", i)
		}
	}
	r.plan.Role = &rbacv1.Role{ObjectMeta: r.metadata(name), Rules: r.Identity.Rules}
	r.plan.RoleBinding = &rbacv1.RoleBinding{
		ObjectMeta: r.metadata(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		// A subject without a namespace is in the binding's.
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: name, Namespace: r.Pod.Namespace}},
	}
}
