package podbuilder

import (
	"fmt"

	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	batchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/labels"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/leaf"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
)

var converter = leaf.NewConverter(pod.WorkloadTypes()...)

// Template returns the pod with the label app=name, for a StatefulSet, a DaemonSet or any other
// workload that keeps it running.
func (p *Pod) Template() (*corev1.PodTemplateSpecArgs, error) {
	return render[corev1.PodTemplateSpecArgs](p, false, func(built pod.Built, _ *problem.List) any {
		built.Template.Labels = pod.Union(built.Template.Labels, labels.Selector(p.model().Name))
		return built.Template
	})
}

// DeploymentSpec returns a Deployment that rolls without dropping below replicas. If a main
// container has no readiness probe, a new pod must stay up for five seconds to count.
func (p *Pod) DeploymentSpec(replicas int) (*appsv1.DeploymentSpecArgs, error) {
	return render[appsv1.DeploymentSpecArgs](p, false, func(built pod.Built, problems *problem.List) any {
		apps := map[string]bool{}
		for _, part := range p.model().Parts {
			apps[built.NameOf(part.Container.Name)] = part.Role == pod.Main
		}
		return pod.DeploymentSpec(p.model().Name, built.Template, pod.Count(problems, "DeploymentSpec", replicas, 0), apps)
	})
}

// ServiceSpec returns a ClusterIP Service for the pods of DeploymentSpec or Template, with every
// named port of their containers.
func (p *Pod) ServiceSpec() (*corev1.ServiceSpecArgs, error) {
	return render[corev1.ServiceSpecArgs](p, false, func(built pod.Built, problems *problem.List) any {
		spec := core.ServiceSpec{Selector: labels.Selector(p.model().Name)}
		for _, listener := range pod.Listeners(&built.Template.Spec) {
			if port := listener.Port; port.Name != "" {
				spec.Ports = append(spec.Ports, core.ServicePort{
					Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromString(port.Name),
				})
			}
		}
		if len(spec.Ports) == 0 {
			problems.Addf("ServiceSpec", "no container has a named port; add one with WithPort")
		}
		return spec
	})
}

// JobSpec returns a Job that runs the pod once, with no retries.
func (p *Pod) JobSpec() (*batchv1.JobSpecArgs, error) {
	return render[batchv1.JobSpecArgs](p, true, func(built pod.Built, _ *problem.List) any {
		return pod.JobSpec(built.Template, 0)
	})
}

// CronJobSpec returns a CronJob whose runs do not overlap. cron has five fields or is a descriptor
// such as "@daily". An empty timeZone is UTC.
func (p *Pod) CronJobSpec(cron, timeZone string) (*batchv1.CronJobSpecArgs, error) {
	return render[batchv1.CronJobSpecArgs](p, true, func(built pod.Built, problems *problem.List) any {
		return pod.CronJobSpec(problems, "CronJobSpec", pod.JobSpec(built.Template, 0), cron, timeZone)
	})
}

func render[T any](p *Pod, runsToCompletion bool, wrap func(pod.Built, *problem.List) any) (*T, error) {
	model := p.model()
	subject := fmt.Sprintf("pod %q", model.Name)
	built, problems := model.Build(pod.Options{Subject: subject, RunsToCompletion: runsToCompletion})
	problems.Check("New", "name", model.Name, validation.IsDNS1123Label(model.Name))
	if !runsToCompletion {
		// The provider may be the one that waits for this workload. A Job would run again for the change.
		pod.HideOutput(&built.Template.Spec, &built.Outputs, pulumi.Bool(true).ToBoolOutput())
	}
	object := wrap(built, &problems)
	if err := problems.Err(subject); err != nil {
		return nil, err
	}
	return leaf.Args[T](converter, built.Outputs, object)
}
