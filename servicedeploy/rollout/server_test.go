package rollout

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/clustertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type server struct{ *clustertest.Server }

// withServer runs a test on a fake clock, which starts at epoch.
func withServer(t *testing.T, test func(*testing.T, *server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epoch))
		test(t, &server{clustertest.New(t)})
	})
}

func (s *server) count(match func(clustertest.Request) bool) int {
	return len(slices.DeleteFunc(s.Requests(), func(r clustertest.Request) bool { return !match(r) }))
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }
