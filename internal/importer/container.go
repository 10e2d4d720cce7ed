package importer

import (
	"cmp"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/conceal"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/importer/gocode"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/podbuilder"
)

// addContainer adds a container other than the main one.
func (s *service) addContainer(call string, c *corev1.Container) *gocode.Chain {
	name := c.Name
	if name == s.workload.name { // The main container has this name until its edit.
		name = "other"
	}
	chain := gocode.New("podbuilder.NewContainer", podbuilder.NewContainer, name, pulumi.String(c.Image))
	var first int32
	for _, port := range c.Ports {
		if port.Name != "" && port.Protocol == "" {
			chain.Add("WithPort", port.Name, int(port.ContainerPort))
			first = cmp.Or(first, port.ContainerPort)
		}
		chain.AddIf(port.Name != "" && port.Protocol == corev1.ProtocolUDP, "WithUDPPort", port.Name, int(port.ContainerPort))
	}
	mapMounts(chain, s.mapContainer(chain, c, first, true))
	s.chain.Add(call, chain)
	return chain
}

// mapContainer adds the calls that a service and a container have in common, and returns the mounts that are to get one.
func (s *service) mapContainer(chain *gocode.Chain, c *corev1.Container, probePort int32, hasProbes bool) []corev1.VolumeMount {
	s.dropShadowed(c)
	chain.AddIf(c.ImagePullPolicy != corev1.PullAlways, "WithPullPolicy", c.ImagePullPolicy)
	if s.sparse {
		return nil
	}
	chain.AddIf(len(c.Command) > 0, "WithCommand", gocode.Spread(c.Command)...).
		AddIf(len(c.Args) > 0, "WithArgs", gocode.Spread(pulumi.ToStringArray(c.Args))...)
	s.mapEnv(chain, c)
	resources := resourcesOf(c.Resources)
	chain.AddIf(resources != podbuilder.Resources{}, "WithResources", resources)
	if hasProbes {
		s.mapProbe(chain, "WithStartupProbe", c.StartupProbe, c.Ports, probePort)
		s.mapProbe(chain, "WithReadinessProbe", c.ReadinessProbe, c.Ports, probePort)
		s.mapProbe(chain, "WithLivenessProbe", c.LivenessProbe, c.Ports, probePort)
	}
	if hooks := c.Lifecycle; hooks != nil {
		if hooks.PostStart != nil && hooks.PostStart.Exec != nil {
			chain.Add("WithPostStart", gocode.Spread(hooks.PostStart.Exec.Command)...)
		}
		if hooks.PreStop != nil && hooks.PreStop.Exec != nil {
			chain.Add("WithPreStop", gocode.Spread(hooks.PreStop.Exec.Command)...)
		}
	}
	return c.VolumeMounts
}

func mapMounts(chain *gocode.Chain, mounts []corev1.VolumeMount) {
	for _, mount := range mounts {
		switch {
		case mount.SubPath != "":
			chain.Add("WithSubPathMount", mount.Name, mount.SubPath, mount.MountPath)
		case mount.ReadOnly:
			chain.Add("WithReadOnlyMount", mount.Name, mount.MountPath)
		default:
			chain.Add("WithMount", mount.Name, mount.MountPath)
		}
	}
}

func resourcesOf(r corev1.ResourceRequirements) podbuilder.Resources {
	text := func(list corev1.ResourceList, name corev1.ResourceName) string {
		if quantity := list[name]; !quantity.IsZero() {
			return quantity.String()
		}
		return ""
	}
	return podbuilder.Resources{
		CPURequest: text(r.Requests, corev1.ResourceCPU), CPULimit: text(r.Limits, corev1.ResourceCPU),
		MemoryRequest: text(r.Requests, corev1.ResourceMemory), MemoryLimit: text(r.Limits, corev1.ResourceMemory),
		EphemeralStorageRequest: text(r.Requests, corev1.ResourceEphemeralStorage),
		EphemeralStorageLimit:   text(r.Limits, corev1.ResourceEphemeralStorage),
	}
}

func (s *service) mapEnv(chain *gocode.Chain, c *corev1.Container) {
	for _, from := range c.EnvFrom {
		if secret := from.SecretRef; from.Prefix == "" && secret != nil && secret.Optional == nil {
			chain.Add("WithSecretEnv", existingSecret(secret.Name))
		} else if config := from.ConfigMapRef; from.Prefix == "" && config != nil && config.Optional == nil {
			chain.Add("WithConfigEnv", existingConfigMap(config.Name))
		} else {
			break // The order counts, so an edit appends the rest.
		}
	}
	free := orderIsFree(c.Env)
	for _, variable := range c.Env {
		if call, value := envCall(variable); call != "" && free {
			chain.Add(call, variable.Name, value)
		}
	}
}

// envCall returns "" for a variable that no call sets.
func envCall(variable corev1.EnvVar) (call string, value any) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return "WithEnv", pulumi.String(variable.Value)
	case from.FieldRef != nil:
		return "WithFieldEnv", from.FieldRef.FieldPath
	case from.SecretKeyRef != nil && from.SecretKeyRef.Optional == nil:
		return "WithSecret", existingSecret(from.SecretKeyRef.Name).Key(from.SecretKeyRef.Key)
	case from.ConfigMapKeyRef != nil && from.ConfigMapKeyRef.Optional == nil:
		return "WithConfig", existingConfigMap(from.ConfigMapKeyRef.Name).Key(from.ConfigMapKeyRef.Key)
	default:
		return "", nil
	}
}

// references returns the names of the variables that a value refers to with $(NAME).
func references(variable corev1.EnvVar) (names []string) {
	for _, match := range conceal.Expansion.FindAllString(variable.Value, -1) {
		if match != "$$" {
			names = append(names, match[len("$("):len(match)-len(")")])
		}
	}
	return names
}

// orderIsFree reports whether the library may sort the variables. It puts each after those it refers to, while the
// kubelet does not resolve a reference to a later one.
func orderIsFree(env []corev1.EnvVar) bool {
	for i, variable := range env {
		for _, name := range references(variable) {
			if at := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); at >= 0 {
				if call, _ := envCall(env[at]); at >= i || call == "" {
					return false
				}
			}
		}
	}
	return true
}

// dropShadowed removes a variable that is set again later and that nothing refers to. Server-side apply refuses both.
func (s *service) dropShadowed(c *corev1.Container) {
	var kept []corev1.EnvVar
	for i, variable := range c.Env {
		again := slices.ContainsFunc(c.Env[i+1:], func(v corev1.EnvVar) bool { return v.Name == variable.Name })
		if again && !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return slices.Contains(references(v), variable.Name) }) {
			s.notef(s.workload, "The variable %s was set twice. Only the last counted, and is kept.", variable.Name)
		} else {
			kept = append(kept, variable)
		}
	}
	c.Env = kept
}

func (s *service) mapProbe(chain *gocode.Chain, call string, p *corev1.Probe, ports []corev1.ContainerPort, defaultPort int32) {
	var probe *gocode.Chain
	port := new(intstr.FromInt32(defaultPort))
	switch {
	case p == nil:
		return
	case p.Exec != nil:
		probe = gocode.New("podbuilder.Exec", podbuilder.Exec, gocode.Spread(p.Exec.Command)...)
	case p.TCPSocket != nil:
		probe, port = gocode.New("podbuilder.TCP", podbuilder.TCP), &p.TCPSocket.Port
	case p.GRPC != nil:
		probe, port = gocode.New("podbuilder.GRPC", podbuilder.GRPC), new(intstr.FromInt32(p.GRPC.Port))
		if p.GRPC.Service != nil {
			probe.Add("ForService", *p.GRPC.Service)
		}
	case p.HTTPGet != nil:
		probe, port = gocode.New("podbuilder.HTTP", podbuilder.HTTP, cmp.Or(p.HTTPGet.Path, "/")), &p.HTTPGet.Port
		probe.AddIf(p.HTTPGet.Scheme == corev1.URISchemeHTTPS, "WithTLS")
		for _, header := range p.HTTPGet.HTTPHeaders {
			probe.Add("WithHeader", header.Name, header.Value)
		}
	default:
		return
	}
	s.noteNumber(s.workload, toNumber(port, ports))
	chain.Add(call, probe.AddIf(port.IntVal != defaultPort, "OnPort", int(port.IntVal)).Add("WithKubernetesDefaults").
		AddIf(p.InitialDelaySeconds > 0, "WithDelay", seconds(p.InitialDelaySeconds)).
		AddIf(p.PeriodSeconds > 0, "WithPeriod", seconds(p.PeriodSeconds)).
		AddIf(p.TimeoutSeconds > 0, "WithTimeout", seconds(p.TimeoutSeconds)).
		AddIf(p.FailureThreshold > 0, "WithFailures", int(p.FailureThreshold)).
		AddIf(p.SuccessThreshold > 0, "WithSuccesses", int(p.SuccessThreshold)))
}
