package traffic

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestACanaryGetsTheNearestShare(t *testing.T) {
	for serving := 1; serving <= 40; serving++ {
		for percent := 1; percent <= 99; percent++ {
			count := canaryPods(serving, percent)
			require.True(t, count >= 1 && count <= mostPerServingPod*serving, "%d pods beside %d", count, serving)
			for other := 1; other <= mostPerServingPod*serving; other++ {
				if math.Abs(shareOf(other, serving)-float64(percent)) < math.Abs(shareOf(count, serving)-float64(percent)) {
					t.Fatalf("beside %d pods, %d come nearer to %d%% than %d", serving, other, percent, count)
				}
			}
		}
	}
	assert.Equal(t, 1, canaryPods(0, 50), "the old pods went during the canary")
}

func TestABridgeReachesTheOldPodsAndTheNew(t *testing.T) {
	pod := func(ports string) *corev1.PodSpec {
		var container corev1.Container
		for port := range strings.FieldsSeq(ports) {
			name, number, _ := strings.Cut(port, ":")
			container.Ports = append(container.Ports, corev1.ContainerPort{Name: name, ContainerPort: intstr.Parse(number).IntVal})
		}
		return &corev1.PodSpec{Containers: []corev1.Container{container}}
	}
	for _, row := range []struct{ target, old, next, during, after string }{
		{"http", "http:3000", "http:4000", "http", "http"},
		{"http", "http:3000", "grpc:3000", "3000", "3000"},
		{"3000", "grpc:3000", "grpc:4000 metrics:3000", "grpc", "grpc"},
		{"3000", "grpc:3000", "grpc:3000 admin:9000", "3000", "3000"},
		{"3000", "web:3000", "grpc:4000", "web", "grpc"},
		{"admin", "http:3000 admin:9000", "http:4000", "admin", "admin"},
		{"8080", "http:3000", "http:4000", "8080", "8080"},
	} {
		for oldGone, want := range map[bool]string{false: row.during, true: row.after} {
			assert.Equal(t, intstr.Parse(want), bridge(intstr.Parse(row.target), pod(row.old), pod(row.next), oldGone), row)
		}
	}
}
