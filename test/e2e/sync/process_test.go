//go:build e2e

package sync

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer/leader"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/test/internal/kube"
)

// loopVariable makes the test binary a sync loop, so that a test has a real process to kill.
const loopVariable = "SYNC_TEST_LOOP"

func TestMain(m *testing.M) {
	if settings := os.Getenv(loopVariable); settings != "" {
		log.Fatal(runLoop(settings))
	}
	if os.Getenv(pulumi.EnvMonitor) != "" {
		pulumi.Run(program)
		return
	}
	m.Run()
}

type loopSettings struct {
	Objects syncer.Objects
	Elect   bool
}

// run is one call of the sync function.
type run struct {
	Before  syncer.Status
	Started time.Time
}

func runLoop(encoded string) error {
	var settings loopSettings
	if err := json.Unmarshal([]byte(encoded), &settings); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	watch := func(ctx context.Context) error {
		return syncer.Watch(ctx, client, settings.Objects, func(_ context.Context, item syncer.Item) error {
			return json.NewEncoder(os.Stdout).Encode(run{Before: item.Status, Started: time.Now()})
		}, syncer.Options{})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute) // In case the test dies first.
	defer cancel()
	if settings.Elect {
		return leader.Run(ctx, config,
			leader.Options{Namespace: settings.Objects.Namespace, Name: "loop", Duration: 6 * time.Second}, watch)
	}
	return watch(ctx)
}

type process struct {
	runs chan run
	kill func()
}

func startLoop(t *testing.T, settings loopSettings) process {
	t.Helper()
	kube.Config(t) // The child follows KUBECONFIG, and this checks that it is the lab's.
	encoded, err := json.Marshal(settings)
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), loopVariable+"="+string(encoded))
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	p := process{runs: make(chan run, 1000), kill: func() {
		// Both fail once the process is dead, which is the aim.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}}
	t.Cleanup(p.kill)
	go func() {
		defer close(p.runs)
		for decoder := json.NewDecoder(stdout); ; {
			var r run
			if decoder.Decode(&r) != nil {
				return
			}
			p.runs <- r
		}
	}()
	return p
}

func (p process) next(t *testing.T) run {
	t.Helper()
	select {
	case r, alive := <-p.runs:
		require.True(t, alive, "the loop exited")
		return r
	case <-time.After(2 * time.Minute):
		t.Fatal("gave up waiting for a sync")
		return run{}
	}
}
