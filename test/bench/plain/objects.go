package plain

import (
	"strconv"

	pappsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	pcorev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	pmetav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

const Port = 3000

func Labels(name string) pulumi.StringMap {
	return pulumi.StringMap{
		"app.kubernetes.io/instance":   pulumi.String(name),
		"app.kubernetes.io/managed-by": pulumi.String("pulumi-servicedeploy"),
		"app.kubernetes.io/name":       pulumi.String(name),
	}
}

func JobLabels(name string) pulumi.StringMap {
	all := Labels(name)
	all["member.servicedeploy/"+name] = pulumi.String("true")
	return all
}

func serverLabels(name string) pulumi.StringMap {
	all := JobLabels(name)
	all["app"] = pulumi.String(name)
	return all
}

func Container(name, image string, command []string, env ...pcorev1.EnvVarInput) pcorev1.ContainerArgs {
	return pcorev1.ContainerArgs{
		Name:            pulumi.String(name),
		Image:           pulumi.String(image),
		ImagePullPolicy: pulumi.String("Always"),
		Command:         pulumi.ToStringArray(command),
		Env: append(pcorev1.EnvVarArray(env), pcorev1.EnvVarArgs{
			Name: pulumi.String("POD_NAME"),
			ValueFrom: pcorev1.EnvVarSourceArgs{
				FieldRef: pcorev1.ObjectFieldSelectorArgs{ApiVersion: pulumi.String("v1"), FieldPath: pulumi.String("metadata.name")},
			},
		}),
		TerminationMessagePolicy: pulumi.String("FallbackToLogsOnError"),
	}
}

func Server(name, image string, command []string, healthPath string, env ...pcorev1.EnvVarInput) pcorev1.ContainerArgs {
	get := pcorev1.HTTPGetActionArgs{Path: pulumi.String(healthPath), Port: pulumi.Int(Port)}
	c := Container(name, image, command, env...)
	c.Env = append(c.Env.(pcorev1.EnvVarArray), pcorev1.EnvVarArgs{Name: pulumi.String("PORT"), Value: pulumi.String(strconv.Itoa(Port))})
	c.Ports = pcorev1.ContainerPortArray{
		pcorev1.ContainerPortArgs{Name: pulumi.String("http"), ContainerPort: pulumi.Int(Port), Protocol: pulumi.String("TCP")},
	}
	c.Lifecycle = pcorev1.LifecycleArgs{PreStop: pcorev1.LifecycleHandlerArgs{Sleep: pcorev1.SleepActionArgs{Seconds: pulumi.Int(5)}}}
	c.StartupProbe = pcorev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(1), TimeoutSeconds: pulumi.Int(10), FailureThreshold: pulumi.Int(300),
	}
	c.ReadinessProbe = pcorev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(1), TimeoutSeconds: pulumi.Int(5), FailureThreshold: pulumi.Int(5),
	}
	c.LivenessProbe = pcorev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(10), TimeoutSeconds: pulumi.Int(5), FailureThreshold: pulumi.Int(5),
		InitialDelaySeconds: pulumi.Int(10), TerminationGracePeriodSeconds: pulumi.Int(60),
	}
	return c
}

func PodSpec(c pcorev1.ContainerArgs) pcorev1.PodSpecArgs {
	return pcorev1.PodSpecArgs{
		Containers: pcorev1.ContainerArray{c},
		SecurityContext: pcorev1.PodSecurityContextArgs{
			SeccompProfile: pcorev1.SeccompProfileArgs{Type: pulumi.String("RuntimeDefault")},
		},
		TerminationGracePeriodSeconds: pulumi.Int(60),
	}
}

func DeploymentArgs(ns pulumi.String, name string, c pcorev1.ContainerArgs) *pappsv1.DeploymentArgs {
	own := serverLabels(name)
	own["servicedeploy/monopod"] = pulumi.String("false")
	return &pappsv1.DeploymentArgs{
		Metadata: pmetav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: ns, Labels: own},
		Spec: pappsv1.DeploymentSpecArgs{
			Replicas: pulumi.Int(1),
			Selector: pmetav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"app": pulumi.String(name)}},
			Strategy: pappsv1.DeploymentStrategyArgs{
				Type:          pulumi.String("RollingUpdate"),
				RollingUpdate: pappsv1.RollingUpdateDeploymentArgs{MaxSurge: pulumi.Int(1), MaxUnavailable: pulumi.Int(0)},
			},
			Template: pcorev1.PodTemplateSpecArgs{Metadata: pmetav1.ObjectMetaArgs{Labels: serverLabels(name)}, Spec: PodSpec(c)},
		},
	}
}

func ServiceArgs(ns pulumi.String, name string, annotations pulumi.StringMapInput) *pcorev1.ServiceArgs {
	return &pcorev1.ServiceArgs{
		Metadata: pmetav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: ns, Labels: serverLabels(name), Annotations: annotations},
		Spec: pcorev1.ServiceSpecArgs{
			Type:     pulumi.String("ClusterIP"),
			Selector: pulumi.StringMap{"app": pulumi.String(name)},
			Ports: pcorev1.ServicePortArray{pcorev1.ServicePortArgs{
				Name: pulumi.String("http"), Port: pulumi.Int(Port), Protocol: pulumi.String("TCP"), TargetPort: pulumi.String("http"),
			}},
		},
	}
}
