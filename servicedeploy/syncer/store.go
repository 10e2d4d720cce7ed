package syncer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored/syncstatus"
)

// Store keeps the status of a [Loop]'s items across restarts.
// It is called for several items at once, but never twice at once for one.
type Store interface {
	// Load returns the status last saved under name, or the zero Status if there is none.
	Load(ctx context.Context, name string) (Status, error)
	// Save replaces the status under name.
	Save(ctx context.Context, name string, status Status) error
}

type noStore struct{}

func (noStore) Load(context.Context, string) (Status, error) { return Status{}, nil }
func (noStore) Save(context.Context, string, Status) error   { return nil }

// ConfigMapStore keeps each status in the ConfigMap "servicedeploy-sync-<name>", which a stack can wait
// on like any object with a SYNCHRONIZED condition. A name that is not a DNS label is made into one, with
// a hash at its end.
func ConfigMapStore(client dynamic.Interface, namespace string) (Store, error) {
	if client == nil || namespace == "" {
		return nil, errors.New("a ConfigMap store needs a client and a namespace: pass both")
	}
	return configMapStore{client: client, namespace: namespace}, nil
}

type configMapStore struct {
	client    dynamic.Interface
	namespace string
}

func (c configMapStore) record(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: c.namespace, Name: syncstatus.RecordPrefix + storageName(name)}
}

func (c configMapStore) Load(ctx context.Context, name string) (Status, error) {
	s, err := syncstatus.ReadRecord(ctx, syncstatus.Through(c.client), c.record(name))
	return publicStatus(s), err
}

func (c configMapStore) Save(ctx context.Context, name string, status Status) error {
	return syncstatus.WriteRecord(ctx, c.client, c.record(name), status.stored())
}

// FileStore keeps each status in the file "<name>.json" in dir, which it creates. Names are treated as by
// [ConfigMapStore].
func FileStore(dir string) (Store, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("cannot keep sync statuses in %q: name a writable directory: %w", dir, err)
	}
	return fileStore{dir: dir}, nil
}

type fileStore struct {
	dir string
}

func (f fileStore) path(name string) string {
	return filepath.Join(f.dir, storageName(name)+".json")
}

func (f fileStore) Load(_ context.Context, name string) (Status, error) {
	data, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Status{}, nil
	}
	if err != nil {
		return Status{}, err
	}
	s, err := syncstatus.Unmarshal(data)
	if err != nil {
		return Status{}, fmt.Errorf("%s: %w", f.path(name), err)
	}
	return publicStatus(s), nil
}

// Save renames a whole file into place, so that no reader sees half of one.
func (f fileStore) Save(_ context.Context, name string, status Status) error {
	data, err := syncstatus.Marshal(status.stored())
	if err != nil {
		return err
	}
	draft := f.path(name) + ".tmp"
	if err := os.WriteFile(draft, append(data, '\n'), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(name))
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// storageName is part of the stored format: changing it would lose every such item's status.
func storageName(name string) string {
	if len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	slug := notInLabel.ReplaceAllString(strings.ToLower(name), "-")
	slug = strings.Trim(slug[:min(len(slug), 46)], "-")
	hash := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(fmt.Sprintf("%s-%x", slug, hash[:8]), "-")
}
