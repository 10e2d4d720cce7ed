package syncer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic/fake"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/syncer"
)

func TestStoresKeepEachNameApart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	files, err := syncer.FileStore(dir)
	require.NoError(t, err)
	configMaps, err := syncer.ConfigMapStore(fake.NewSimpleDynamicClient(runtime.NewScheme()), "ns")
	require.NoError(t, err)

	names := []string{"prod", "Prod", "acme/shop/prod", "acme-shop-prod", "../prod", "本番", strings.Repeat("x", 300)}
	statusOf := func(name string) syncer.Status {
		return syncer.Status{
			Reason: syncer.ReasonSucceeded, Message: name, ObservedGeneration: 1,
			LastTransition: epoch, LastSync: epoch.Add(1), LastSuccess: epoch.Add(2), NextSync: epoch.Add(3),
		}
	}
	for _, store := range []syncer.Store{files, configMaps} {
		for _, name := range names {
			got, err := store.Load(t.Context(), name)
			require.NoError(t, err)
			require.Zero(t, got)
			require.NoError(t, store.Save(t.Context(), name, syncer.Status{Reason: syncer.ReasonSyncing}))
			require.NoError(t, store.Save(t.Context(), name, statusOf(name)))
		}
		for _, name := range names {
			got, err := store.Load(t.Context(), name)
			require.NoError(t, err)
			require.Equal(t, statusOf(name), got)
		}
	}

	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, len(names))
	for _, entry := range entries {
		require.Empty(t, validation.IsDNS1123Label(strings.TrimSuffix(entry.Name(), ".json")))
	}
	require.FileExists(t, filepath.Join(dir, "prod.json"))
	require.FileExists(t, filepath.Join(dir, "acme-shop-prod-57ce8784fd9c9a9a.json"))
}

func TestUnreadableFileIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.json"), []byte("{"), 0o600))
		store, err := syncer.FileStore(dir)
		require.NoError(t, err)
		start(t, store, returns(nil), syncer.Options{}, every(time.Hour))
		status, err := store.Load(t.Context(), "a")
		require.NoError(t, err)
		require.True(t, status.Synchronized())
	})
}

func TestStoreMisuse(t *testing.T) {
	_, err := syncer.FileStore("")
	require.ErrorContains(t, err, "writable directory")
	_, err = syncer.ConfigMapStore(nil, "")
	require.ErrorContains(t, err, "client and a namespace")
	_, err = syncer.ReadStatus(t.Context(), nil, nil)
	require.ErrorContains(t, err, "client and an object")
}
