package podbuilder

import (
	"fmt"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pbatchv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/batch/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/outputs"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/problem"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
)

// Template returns the pod with the label app=name, for a StatefulSet, a DaemonSet or any other
// workload that keeps it running.
func (p *Pod) Template() (*pcorev1.PodTemplateSpecArgs, error) {
	return render[pcorev1.PodTemplateSpecArgs](p, pod.Options{ClaimTemplates: true}, func(built pod.Built, _ *problem.List) any {
		built.Template.Labels = pod.Union(built.Template.Labels, stored.Selector(p.model().Name))
		return built.Template
	})
}

// DeploymentSpec returns a Deployment that rolls without dropping below replicas. If a main
// container has no readiness probe, a new pod must stay up for five seconds to count.
func (p *Pod) DeploymentSpec(replicas int) (*pappsv1.DeploymentSpecArgs, error) {
	return render[pappsv1.DeploymentSpecArgs](p, pod.Options{}, func(built pod.Built, problems *problem.List) any {
		var apps []string
		for _, part := range p.model().Parts {
			if part.Role == pod.Main {
				apps = append(apps, built.NameOf(part.Container.Name))
			}
		}
		return pod.DeploymentSpec(stored.Selector(p.model().Name), built.Template, pod.Count(problems, "DeploymentSpec", replicas, 0), apps)
	})
}

// ServiceSpec returns a ClusterIP Service for the pods of DeploymentSpec or Template, with every
// named port of their containers.
func (p *Pod) ServiceSpec() (*pcorev1.ServiceSpecArgs, error) {
	return render[pcorev1.ServiceSpecArgs](p, pod.Options{ClaimTemplates: true}, func(built pod.Built, problems *problem.List) any {
		spec := corev1.ServiceSpec{Selector: stored.Selector(p.model().Name)}
		for _, listener := range pod.Listeners(&built.Template.Spec) {
			if port := listener.Port; port.Name != "" {
				spec.Ports = append(spec.Ports, corev1.ServicePort{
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
func (p *Pod) JobSpec() (*pbatchv1.JobSpecArgs, error) {
	return render[pbatchv1.JobSpecArgs](p, pod.Options{RunsToCompletion: true}, func(built pod.Built, _ *problem.List) any {
		return pod.JobSpec(built.Template, 0)
	})
}

// CronJobSpec returns a CronJob whose runs do not overlap. cron has five fields or is a descriptor
// such as "@daily". An empty timeZone is UTC.
func (p *Pod) CronJobSpec(cron, timeZone string) (*pbatchv1.CronJobSpecArgs, error) {
	return render[pbatchv1.CronJobSpecArgs](p, pod.Options{RunsToCompletion: true}, func(built pod.Built, problems *problem.List) any {
		return pod.CronJobSpec(problems, "CronJobSpec", pod.JobSpec(built.Template, 0), cron, timeZone)
	})
}

// render builds the pod, has wrap put it in a spec, and converts that to the SDK's type T.
func render[T any](p *Pod, options pod.Options, wrap func(pod.Built, *problem.List) any) (*T, error) {
	model := p.model()
	options.Subject = fmt.Sprintf("pod %q", model.Name)
	built, problems := model.Build(options)
	problems.Check("New", "name", model.Name, validation.IsDNS1123Label(model.Name))
	pod.RefuseSecrets(options.Subject, &built.Template.Spec, &built.Outputs)
	if !options.RunsToCompletion {
		// The provider may be the one that waits for this workload. A Job is left alone, since a changed pod would run it again.
		pod.HideOutput(&built.Template.Spec, &built.Outputs, pulumi.Bool(true).ToBoolOutput())
	}
	object := wrap(built, &problems)
	if err := problems.Err(options.Subject); err != nil {
		return nil, err
	}
	return outputs.Args[T](pod.Converter, built.Outputs, object)
}
