package plan

import (
	pnetworkingv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/networking/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/configref"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// IngressKey is the key of the Ingress.
const IngressKey = "ingress"

// Ingress routes hosts to the Service.
type Ingress struct {
	Hosts       []string
	Path, Class string
	TLS         *configref.Object
	Annotations map[string]string
}

func (Ingress) phase() phase { return withService }

func (in Ingress) attach(r *renderer) {
	const call = "WithIngress"
	if len(in.Hosts) == 0 {
		r.problems.Addf(call, "there is no host; set Hosts")
	}
	pod.CheckAnnotations(&r.problems, call, in.Annotations)
	paths := []networkingv1.HTTPIngressPath{{
		Path: r.checkRouting(call, in.Hosts, in.Path), PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: ServiceName, Port: networkingv1.ServiceBackendPort{Name: httpPort},
		}},
	}}
	ingress := &networkingv1.Ingress{ObjectMeta: r.ownMetadata(noWait(in.Annotations))}
	for _, host := range in.Hosts {
		ingress.Spec.Rules = append(ingress.Spec.Rules, networkingv1.IngressRule{
			Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}},
		})
	}
	if in.Class != "" {
		r.problems.Check(call, "ingress class", in.Class, validation.IsDNS1123Subdomain(in.Class))
		ingress.Spec.IngressClassName = &in.Class
		if legacy, set := in.Annotations["kubernetes.io/ingress.class"]; set && legacy != in.Class {
			r.problems.Addf(call, "Class and the annotation kubernetes.io/ingress.class differ; remove the annotation")
		}
	}
	if in.TLS != nil {
		if in.TLS.Type != "" && in.TLS.Type != corev1.SecretTypeTLS {
			r.problems.Addf(call, "%s is not a TLS Secret; make it with secrets.NewTLS", in.TLS)
		}
		var namespace pulumi.StringInput
		if r.def.Pod.Namespace != "" {
			namespace = r.def.Pod.Outputs.Input(r.def.Pod.Namespace)
		}
		name := in.TLS.NameFor(&r.plan.Outputs, &r.problems, r.plan.Subject, call, namespace)
		ingress.Spec.TLS = []networkingv1.IngressTLS{{Hosts: in.Hosts, SecretName: name}}
	}
	r.add(Object{Key: IngressKey, Stage: Networking, After: []string{ServiceKey}, Construct: typed(pnetworkingv1.NewIngress), Value: ingress})
}
