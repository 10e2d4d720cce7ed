package plain

import (
	"strconv"

	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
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

func Container(name, image string, command []string, env ...corev1.EnvVarInput) corev1.ContainerArgs {
	return corev1.ContainerArgs{
		Name:            pulumi.String(name),
		Image:           pulumi.String(image),
		ImagePullPolicy: pulumi.String("Always"),
		Command:         pulumi.ToStringArray(command),
		Env: append(corev1.EnvVarArray(env), corev1.EnvVarArgs{
			Name: pulumi.String("POD_NAME"),
			ValueFrom: corev1.EnvVarSourceArgs{
				FieldRef: corev1.ObjectFieldSelectorArgs{ApiVersion: pulumi.String("v1"), FieldPath: pulumi.String("metadata.name")},
			},
		}),
		TerminationMessagePolicy: pulumi.String("FallbackToLogsOnError"),
	}
}

func Server(name, image string, command []string, healthPath string, env ...corev1.EnvVarInput) corev1.ContainerArgs {
	get := corev1.HTTPGetActionArgs{Path: pulumi.String(healthPath), Port: pulumi.Int(Port)}
	c := Container(name, image, command, env...)
	c.Env = append(c.Env.(corev1.EnvVarArray), corev1.EnvVarArgs{Name: pulumi.String("PORT"), Value: pulumi.String(strconv.Itoa(Port))})
	c.Ports = corev1.ContainerPortArray{
		corev1.ContainerPortArgs{Name: pulumi.String("http"), ContainerPort: pulumi.Int(Port), Protocol: pulumi.String("TCP")},
	}
	c.Lifecycle = corev1.LifecycleArgs{PreStop: corev1.LifecycleHandlerArgs{Sleep: corev1.SleepActionArgs{Seconds: pulumi.Int(5)}}}
	c.StartupProbe = corev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(1), TimeoutSeconds: pulumi.Int(10), FailureThreshold: pulumi.Int(300),
	}
	c.ReadinessProbe = corev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(1), TimeoutSeconds: pulumi.Int(5), FailureThreshold: pulumi.Int(5),
	}
	c.LivenessProbe = corev1.ProbeArgs{
		HttpGet: get, PeriodSeconds: pulumi.Int(10), TimeoutSeconds: pulumi.Int(5), FailureThreshold: pulumi.Int(5),
		InitialDelaySeconds: pulumi.Int(10), TerminationGracePeriodSeconds: pulumi.Int(60),
	}
	return c
}

func PodSpec(c corev1.ContainerArgs) corev1.PodSpecArgs {
	return corev1.PodSpecArgs{
		Containers:                    corev1.ContainerArray{c},
		SecurityContext:               corev1.PodSecurityContextArgs{SeccompProfile: corev1.SeccompProfileArgs{Type: pulumi.String("RuntimeDefault")}},
		TerminationGracePeriodSeconds: pulumi.Int(60),
	}
}

func DeploymentArgs(ns pulumi.String, name string, c corev1.ContainerArgs) *appsv1.DeploymentArgs {
	own := serverLabels(name)
	own["servicedeploy/monopod"] = pulumi.String("false")
	return &appsv1.DeploymentArgs{
		Metadata: metav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: ns, Labels: own},
		Spec: appsv1.DeploymentSpecArgs{
			Replicas: pulumi.Int(1),
			Selector: metav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"app": pulumi.String(name)}},
			Strategy: appsv1.DeploymentStrategyArgs{
				Type:          pulumi.String("RollingUpdate"),
				RollingUpdate: appsv1.RollingUpdateDeploymentArgs{MaxSurge: pulumi.Int(1), MaxUnavailable: pulumi.Int(0)},
			},
			Template: corev1.PodTemplateSpecArgs{Metadata: metav1.ObjectMetaArgs{Labels: serverLabels(name)}, Spec: PodSpec(c)},
		},
	}
}

func ServiceArgs(ns pulumi.String, name string, annotations pulumi.StringMapInput) *corev1.ServiceArgs {
	return &corev1.ServiceArgs{
		Metadata: metav1.ObjectMetaArgs{Name: pulumi.String(name), Namespace: ns, Labels: serverLabels(name), Annotations: annotations},
		Spec: corev1.ServiceSpecArgs{
			Type:     pulumi.String("ClusterIP"),
			Selector: pulumi.StringMap{"app": pulumi.String(name)},
			Ports: corev1.ServicePortArray{corev1.ServicePortArgs{
				Name: pulumi.String("http"), Port: pulumi.Int(Port), Protocol: pulumi.String("TCP"), TargetPort: pulumi.String("http"),
			}},
		},
	}
}
