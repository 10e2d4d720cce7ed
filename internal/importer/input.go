package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	strictjson "sigs.k8s.io/json"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/manifest"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
)

// object is a pointer to a k8s.io/api struct.
type object interface {
	runtime.Object
	metav1.Object
}

func kindOf(o object) string { return reflect.TypeOf(o).Elem().Name() }

// input is an object of the input.
type input struct {
	*manifest.Object
	namespace, name string
	// typed has no defaults. It is nil unless a builder call could make the object.
	typed object
	// inGo says that the Go makes it. Otherwise it is kept as YAML.
	inGo bool
}

// mayBeIn reports whether the object may end up in a namespace. An empty one stands for any.
func (in *input) mayBeIn(namespace string) bool {
	return in.namespace == namespace || in.namespace == "" || namespace == ""
}

// buildable has an empty object of each kind that a service's builder makes.
var buildable = map[string]object{
	"apps/v1 Deployment": &appsv1.Deployment{}, "apps/v1 StatefulSet": &appsv1.StatefulSet{}, "apps/v1 DaemonSet": &appsv1.DaemonSet{},
	"batch/v1 Job": &batchv1.Job{}, "batch/v1 CronJob": &batchv1.CronJob{},
	"v1 Service": &corev1.Service{}, "v1 ServiceAccount": &corev1.ServiceAccount{}, "networking.k8s.io/v1 Ingress": &networkingv1.Ingress{},
	"rbac.authorization.k8s.io/v1 Role": &rbacv1.Role{}, "rbac.authorization.k8s.io/v1 RoleBinding": &rbacv1.RoleBinding{},
	"autoscaling/v2 HorizontalPodAutoscaler": &autoscalingv2.HorizontalPodAutoscaler{},
	"policy/v1 PodDisruptionBudget":          &policyv1.PodDisruptionBudget{},
}

func (a *application) decode(o *manifest.Object) (*input, error) {
	in := &input{Object: o, namespace: o.GetNamespace(), name: o.GetName()}
	empty := buildable[o.GetAPIVersion()+" "+o.GetKind()]
	if empty == nil {
		return in, nil
	}
	encoded, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	typed := empty.DeepCopyObject().(object)
	unknown, err := strictjson.UnmarshalStrict(encoded, typed, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("a field has the wrong type, such as a number that needs quotes: %w", err)
	}
	if len(unknown) > 0 {
		a.Notef(o, "Kept as YAML: %v.", unknown[0])
		return in, nil
	}
	if template := podOf(typed); template != nil && len(template.Spec.Containers) == 0 {
		return nil, errors.New("it has no container; if it is a patch, import the result of applying it")
	}
	if template := podOf(typed); template != nil && template.Name+template.Namespace != "" {
		a.Notef(o, "The name and namespace in its pod template are left out, since no controller reads them.")
	}
	in.typed = normalize(typed, nil)
	return in, nil
}

// podOf returns nil unless o is a workload.
func podOf(o object) *corev1.PodTemplateSpec {
	switch o := o.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template
	case *appsv1.StatefulSet:
		return &o.Spec.Template
	case *appsv1.DaemonSet:
		return &o.Spec.Template
	case *batchv1.Job:
		return &o.Spec.Template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template
	default:
		return nil
	}
}

// defaults has, by type, the values that Kubernetes gives to fields that are not set.
var defaults = map[reflect.Type]reflect.Value{}

func init() {
	quarter, one := new(intstr.FromString("25%")), new(int32(1))
	fileMode, revisions := new(corev1.ConfigMapVolumeSourceDefaultMode), new(int32(10))
	for _, value := range []any{
		appsv1.DeploymentSpec{Replicas: one, RevisionHistoryLimit: revisions, ProgressDeadlineSeconds: new(int32(600))},
		appsv1.DeploymentStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDeployment{}},
		appsv1.RollingUpdateDeployment{MaxSurge: quarter, MaxUnavailable: quarter},
		appsv1.StatefulSetSpec{
			Replicas: one, RevisionHistoryLimit: revisions, PodManagementPolicy: "OrderedReady",
			PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{},
		},
		appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Retain", WhenScaled: "Retain"},
		appsv1.StatefulSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{}},
		appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(0)), MaxUnavailable: new(intstr.FromInt32(1))},
		appsv1.DaemonSetSpec{RevisionHistoryLimit: revisions},
		appsv1.DaemonSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDaemonSet{}},
		appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))},
		batchv1.JobSpec{CompletionMode: new(batchv1.NonIndexedCompletion), Suspend: new(false), ManualSelector: new(false)},
		batchv1.CronJobSpec{
			ConcurrencyPolicy: "Allow", Suspend: new(false), SuccessfulJobsHistoryLimit: new(int32(3)), FailedJobsHistoryLimit: one,
		},
		corev1.PodSpec{
			RestartPolicy: "Always", DNSPolicy: "ClusterFirst", SchedulerName: "default-scheduler", EnableServiceLinks: new(true),
			TerminationGracePeriodSeconds: new(int64(30)), SecurityContext: &corev1.PodSecurityContext{}, Affinity: &corev1.Affinity{},
		},
		corev1.Container{
			TerminationMessagePath: "/dev/termination-log", TerminationMessagePolicy: "File",
			SecurityContext: &corev1.SecurityContext{}, Lifecycle: &corev1.Lifecycle{},
		},
		corev1.ContainerPort{Protocol: "TCP"},
		corev1.Probe{TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3},
		corev1.HTTPGetAction{Path: "/", Scheme: "HTTP"},
		corev1.GRPCAction{Service: new("")},
		corev1.ObjectFieldSelector{APIVersion: "v1"},
		corev1.SecretKeySelector{Optional: new(false)}, corev1.ConfigMapKeySelector{Optional: new(false)},
		corev1.SecretEnvSource{Optional: new(false)}, corev1.ConfigMapEnvSource{Optional: new(false)},
		corev1.ConfigMapVolumeSource{DefaultMode: fileMode}, corev1.SecretVolumeSource{DefaultMode: fileMode},
		corev1.ProjectedVolumeSource{DefaultMode: fileMode}, corev1.DownwardAPIVolumeSource{DefaultMode: fileMode},
		corev1.HostPathVolumeSource{Type: new(corev1.HostPathUnset)},
		corev1.PersistentVolumeClaimSpec{VolumeMode: new(corev1.PersistentVolumeFilesystem)},
		corev1.ServiceSpec{
			Type: "ClusterIP", SessionAffinity: "None", ExternalTrafficPolicy: "Cluster", AllocateLoadBalancerNodePorts: new(true),
			InternalTrafficPolicy: new(corev1.ServiceInternalTrafficPolicyCluster),
		},
		corev1.ServicePort{Protocol: "TCP"},
		corev1.ServiceAccount{AutomountServiceAccountToken: new(true)},
		autoscalingv2.HorizontalPodAutoscalerSpec{MinReplicas: one},
	} {
		defaults[reflect.TypeOf(value)] = reflect.ValueOf(value)
	}
}

// normalize writes o in one way of the many that mean the same, and puts texts in the place of the library's placeholders.
func normalize(o object, texts map[string]string) object {
	normalizeValue(reflect.ValueOf(o), texts)
	return o
}

func normalizeValue(v reflect.Value, texts map[string]string) {
	switch v.Kind() {
	case reflect.String:
		if text, is := texts[v.String()]; is {
			v.SetString(text)
		}
	case reflect.Pointer:
		normalizeValue(v.Elem(), texts)
	case reflect.Slice:
		for i := range v.Len() {
			normalizeValue(v.Index(i), texts)
		}
	case reflect.Struct:
		unset := defaults[v.Type()]
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() && !field.IsZero() {
				if normalizeValue(field, texts); unset.IsValid() && reflect.DeepEqual(field.Interface(), unset.Field(i).Interface()) {
					field.SetZero()
				}
			}
		}
		settle(v.Addr().Interface())
	}
}

// settle handles the defaults that depend on other fields, and what a server sets inside a spec.
func settle(value any) {
	switch v := value.(type) {
	case *metav1.TypeMeta:
		*v = metav1.TypeMeta{}
	case *metav1.ObjectMeta:
		v.CreationTimestamp, v.DeletionTimestamp, v.ManagedFields = metav1.Time{}, nil, nil
	case *corev1.PersistentVolumeClaim:
		v.Status = corev1.PersistentVolumeClaimStatus{}
	case *corev1.PodTemplateSpec:
		v.Name, v.Namespace = "", "" // No controller reads them.
	case *corev1.PodSpec:
		v.ServiceAccountName, v.DeprecatedServiceAccount = cmp.Or(v.ServiceAccountName, v.DeprecatedServiceAccount), ""
		for _, container := range pod.Containers(v) {
			container.ImagePullPolicy = cmp.Or(container.ImagePullPolicy, defaultPullPolicy(container.Image))
		}
	case *corev1.Volume:
		if v.VolumeSource == (corev1.VolumeSource{}) {
			v.EmptyDir = &corev1.EmptyDirVolumeSource{}
		}
	case *corev1.ServicePort:
		if v.TargetPort.StrVal == "" && v.TargetPort.IntVal == 0 {
			v.TargetPort = intstr.FromInt32(v.Port)
		}
	case *batchv1.JobSpec:
		if v.BackoffLimit == nil && v.BackoffLimitPerIndex != nil {
			v.BackoffLimit = new(int32(math.MaxInt32))
		}
		v.BackoffLimit = cmp.Or(v.BackoffLimit, new(int32(6)))
	}
}

func defaultPullPolicy(image string) corev1.PullPolicy {
	name, _, hasDigest := strings.Cut(image, "@")
	if _, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":"); tag == "latest" || tag == "" && !hasDigest {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}
