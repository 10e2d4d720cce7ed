package monopod

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/pod"
	_ "github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/testkit" // It seeds the property tests.
)

func claimVolume(name, claim string, readOnly bool) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim, ReadOnly: readOnly},
	}}
}

// drawMembers draws members whose containers can be traced by their images. With conflicts, they
// may share a port or disagree on the service account.
func drawMembers(t *rapid.T, conflicts bool) []memberPod {
	names := rapid.Permutation([]string{"api", "auth", "billing-and-invoices", "web", "z"}).Draw(t, "names")
	names = names[:rapid.IntRange(1, len(names)).Draw(t, "members")]
	var members []memberPod
	for i, name := range names {
		spec := corev1.PodSpec{
			TerminationGracePeriodSeconds: new(rapid.Int64Range(0, 90).Draw(t, "grace")),
			AutomountServiceAccountToken:  rapid.Ptr(rapid.Bool(), true).Draw(t, "token"),
			ImagePullSecrets:              []corev1.LocalObjectReference{{Name: rapid.SampledFrom([]string{"hub", "own"}).Draw(t, "login")}},
			NodeSelector:                  map[string]string{rapid.SampledFrom([]string{"disk", "gpu"}).Draw(t, "node"): "yes"},
			Volumes: []corev1.Volume{
				{Name: "config", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}},
				claimVolume("data", rapid.SampledFrom([]string{"shared", name}).Draw(t, "claim"), rapid.Bool().Draw(t, "readOnly")),
			},
		}
		container := func(own string) corev1.Container {
			c := corev1.Container{Name: own, Image: name + "/" + own}
			for _, volume := range spec.Volumes[:rapid.IntRange(0, 2).Draw(t, "mounts")] {
				c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/" + volume.Name})
			}
			return c
		}
		for _, own := range rapid.Permutation([]string{"fetch", "migrate", "warm"}).Draw(t, "init")[:rapid.IntRange(0, 3).Draw(t, "inits")] {
			spec.InitContainers = append(spec.InitContainers, container(own))
		}
		for _, own := range []string{name, "proxy"}[:rapid.IntRange(1, 2).Draw(t, "containers")] {
			spec.Containers = append(spec.Containers, container(own))
		}
		port := int32(3000 + i)
		if conflicts {
			port = rapid.Int32Range(3000, 3005).Draw(t, "port")
			spec.ServiceAccountName = rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "account")
		}
		spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: port}}
		spec.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString("http")}},
		}
		m := memberPod{Name: name, Spec: spec}
		for _, earlier := range names[:i] {
			if rapid.IntRange(0, 3).Draw(t, "after") == 0 {
				m.After = append(m.After, earlier)
			}
		}
		members = append(members, m)
	}
	return members
}

func TestMergeIgnoresOrderAndLeavesItsInputs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t, rapid.Bool().Draw(t, "conflicts"))
		var before []memberPod
		for _, m := range members {
			before = append(before, memberPod{m.Name, *m.Spec.DeepCopy(), slices.Clone(m.After)})
		}
		merged, problems := merge(members)
		again, sameProblems := merge(rapid.Permutation(members).Draw(t, "order"))
		require.Equal(t, merged, again)
		require.Equal(t, problems, sameProblems)
		require.Equal(t, before, members)
	})
}

func TestMergeKeepsEachMembersContainers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t, false)
		merged, problems := merge(members)
		require.Empty(t, problems)
		spec := &merged.Spec
		require.NotEmpty(t, spec.Containers)
		all := pod.Containers(spec)
		at := func(image string) int {
			return slices.IndexFunc(all, func(c *corev1.Container) bool { return c.Image == image })
		}
		volume := func(spec *corev1.PodSpec, name string) corev1.Volume {
			i := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
			require.GreaterOrEqual(t, i, 0, "no volume %s", name)
			return spec.Volumes[i]
		}
		count := 0
		for _, m := range members {
			own := &m.Spec
			previous := -1
			for _, original := range pod.Containers(own) {
				count++
				require.Greater(t, at(original.Image), previous, "the member's order changed")
				previous = at(original.Image)
				c := all[previous]
				require.Equal(t, m.Name, merged.Owners[c.Name])
				for i, mount := range original.VolumeMounts {
					was, is := volume(own, mount.Name), volume(spec, c.VolumeMounts[i].Name)
					require.Equal(t, was.Secret, is.Secret)
					if claim := was.PersistentVolumeClaim; claim != nil {
						require.Equal(t, claim.ClaimName, is.PersistentVolumeClaim.ClaimName)
						require.Equal(t, claim.ReadOnly, is.PersistentVolumeClaim.ReadOnly || c.VolumeMounts[i].ReadOnly)
					}
				}
				if c.ReadinessProbe != nil {
					require.Equal(t, c.Ports[0].Name, c.ReadinessProbe.HTTPGet.Port.StrVal)
					require.Empty(t, validation.IsValidPortName(c.Ports[0].Name))
				}
			}
			for _, needed := range m.After {
				if len(own.InitContainers) > 0 {
					server := at(needed + "/" + needed)
					require.Less(t, server, at(own.InitContainers[0].Image), "an init container would wait for ever")
					require.True(t, pod.KeepsRunning(all[server]))
				}
			}
			require.GreaterOrEqual(t, *spec.TerminationGracePeriodSeconds, *own.TerminationGracePeriodSeconds)
			require.Subset(t, spec.NodeSelector, own.NodeSelector)
			require.Subset(t, spec.ImagePullSecrets, own.ImagePullSecrets)
		}
		require.Len(t, all, count)
		claims := map[string]bool{}
		for _, v := range spec.Volumes {
			if claim := v.PersistentVolumeClaim; claim != nil {
				require.False(t, claims[claim.ClaimName], "one claim is two volumes")
				claims[claim.ClaimName] = true
			}
		}
	})
}

func TestMergeReportsExactlyThePairsThatConflict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t, true)
		var want, got []string
		for i, a := range members {
			for _, b := range members[:i] {
				pair := fmt.Sprintf("Monopod: members %q and %q ", min(a.Name, b.Name), max(a.Name, b.Name))
				x, y := a.Spec, b.Spec
				if port := x.Containers[0].Ports[0]; port == y.Containers[0].Ports[0] {
					want = append(want, fmt.Sprint(pair, "both set port ", port.ContainerPort))
				}
				if x.ServiceAccountName != "" && y.ServiceAccountName != "" && x.ServiceAccountName != y.ServiceAccountName {
					want = append(want, pair+"set spec.serviceAccountName differently")
				}
			}
		}
		_, problems := merge(members)
		for _, line := range problems {
			cause, _, _ := strings.Cut(line, ";")
			got = append(got, cause)
		}
		require.ElementsMatch(t, want, got)
	})
}

func podOf(name string, spec corev1.PodSpec) memberPod {
	spec.Containers = append(spec.Containers, corev1.Container{Name: name})
	return memberPod{Name: name, Spec: spec}
}

func TestMergeConflicts(t *testing.T) {
	onNode := func(name string) corev1.PodSpec {
		return corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Values: []string{name}}}}},
			},
		}}}
	}
	sysctl := func(value string) corev1.PodSpec {
		return corev1.PodSpec{SecurityContext: &corev1.PodSecurityContext{Sysctls: []corev1.Sysctl{{Name: "net.core.somaxconn", Value: value}}}}
	}
	spread := func(skew int32) corev1.PodSpec {
		return corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{MaxSkew: skew, TopologyKey: "zone"}}}
	}
	port := func(name string, number int32) corev1.PodSpec {
		return corev1.PodSpec{Containers: []corev1.Container{{Name: "x", Ports: []corev1.ContainerPort{{Name: name, ContainerPort: number}}}}}
	}
	type spec = corev1.PodSpec
	for name, c := range map[string]struct {
		a, ab spec
		want  string
	}{
		"container names": {spec{InitContainers: []corev1.Container{{Name: "b"}}}, spec{}, `both have a container that is named "a-b"`},
		"volume names": {spec{Volumes: []corev1.Volume{{Name: "b-c"}}}, spec{Volumes: []corev1.Volume{{Name: "c"}}},
			`both have a volume that is named "a-b-c"`},
		"port names": {port("b-c", 1), port("c", 2), `both have a port that is named "a-b-c"`},
		"node selectors": {spec{NodeSelector: map[string]string{"disk": "ssd"}}, spec{NodeSelector: map[string]string{"disk": "hdd"}},
			`set spec.nodeSelector["disk"]`},
		"node affinity": {onNode("one"), onNode("two"), "set spec.affinity.nodeAffinity.required"},
		"sysctls":       {sysctl("1"), sysctl("2"), `set spec.securityContext.sysctls["net.core.somaxconn"]`},
		"spread":        {spread(1), spread(2), "set spec.topologySpreadConstraints"},
	} {
		t.Run(name, func(t *testing.T) {
			_, problems := merge([]memberPod{podOf("a-b", c.ab), podOf("a", c.a)})
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0], `members "a" and "a-b" `+c.want)
		})
	}
}

func TestMergeRefusesANameThatGrowsTooLong(t *testing.T) {
	_, problems := merge([]memberPod{podOf("api", corev1.PodSpec{Volumes: []corev1.Volume{{Name: strings.Repeat("v", 60)}}})})
	assert.ErrorContains(t, problems.Err(""), "over 63 characters")
}

func TestMergeGivesTheTokenOnlyOnRequest(t *testing.T) {
	yes, no := new(true), new(false)
	for _, c := range [][3]*bool{{nil, nil, nil}, {no, no, no}, {no, nil, nil}, {no, yes, yes}, {nil, yes, yes}} {
		merged, problems := merge([]memberPod{
			podOf("a", corev1.PodSpec{AutomountServiceAccountToken: c[0]}), podOf("b", corev1.PodSpec{AutomountServiceAccountToken: c[1]}),
		})
		assert.Empty(t, problems)
		assert.Equal(t, c[2], merged.Spec.AutomountServiceAccountToken)
	}
}

func TestMergeRenamesWhatVariablesReferTo(t *testing.T) {
	merged, _ := merge([]memberPod{podOf("api", corev1.PodSpec{
		Volumes: []corev1.Volume{{Name: "env"}},
		Containers: []corev1.Container{{Name: "proxy", Env: []corev1.EnvVar{
			{ValueFrom: &corev1.EnvVarSource{FileKeyRef: &corev1.FileKeySelector{VolumeName: "env"}}},
			{ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{ContainerName: "proxy"}}},
		}}},
	})})
	env := merged.Spec.Containers[0].Env
	assert.Equal(t, "api-env", env[0].ValueFrom.FileKeyRef.VolumeName)
	assert.Equal(t, "api-proxy", env[1].ValueFrom.ResourceFieldRef.ContainerName)
}

func TestMergeRenamesTheContainerThatAVolumeDescribes(t *testing.T) {
	limitOf := func(container string) []corev1.DownwardAPIVolumeFile {
		return []corev1.DownwardAPIVolumeFile{{ResourceFieldRef: &corev1.ResourceFieldSelector{ContainerName: container}}}
	}
	merged, problems := merge([]memberPod{podOf("web", corev1.PodSpec{}), podOf("api", corev1.PodSpec{
		Containers: []corev1.Container{{Name: "proxy"}},
		Volumes: []corev1.Volume{
			{Name: "plain", VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: limitOf("proxy")}}},
			{Name: "projected", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
				{DownwardAPI: &corev1.DownwardAPIProjection{Items: limitOf("proxy")}},
				{DownwardAPI: &corev1.DownwardAPIProjection{Items: limitOf("web")}},
				{Secret: &corev1.SecretProjection{}},
			}}}},
		},
	})})
	require.Empty(t, problems)
	assert.Equal(t, limitOf("api-proxy"), merged.Spec.Volumes[0].DownwardAPI.Items)
	sources := merged.Spec.Volumes[1].Projected.Sources
	assert.Equal(t, limitOf("api-proxy"), sources[0].DownwardAPI.Items)
	assert.Equal(t, limitOf("web"), sources[1].DownwardAPI.Items, "it is not the member's own")
}
