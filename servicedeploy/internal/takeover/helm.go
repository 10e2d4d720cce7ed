package takeover

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/cluster"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/internal/stored"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/session"
	"github.com/pulumiservicedeploy/pulumi-servicedeploy/servicedeploy/internal/workload"
)

// The annotations by which Helm knows its objects.
const (
	helmRelease   = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// errRecord never quotes the record, which has the release's secrets.
var errRecord = errors.New("its record is not in the format of Helm 3 or 4")

// leaveHelm takes objects of from's namespace out of the Helm release that from belongs to, and returns those that were in
// it. `helm uninstall` deletes whatever the release's stored manifest lists, and reads no annotation of a live object.
func leaveHelm(ctx context.Context, s session.Session, from *session.Object, names []workload.Need, dryRun bool) ([]workload.Need, error) {
	release, namespace := from.Annotations[helmRelease], cmp.Or(from.Annotations[helmNamespace], from.Namespace)
	if release == "" || len(names) == 0 {
		return nil, nil
	}
	var left []workload.Need
	leaves := func(item *session.Object) bool {
		name := workload.Need{Kind: item.Kind, Name: item.Name}
		// Deleting one of these would take adopted objects or their data along.
		holds := item.Kind == "Namespace" && item.Name == from.Namespace || item.Kind == "PersistentVolume" ||
			item.Kind == "CustomResourceDefinition"
		goes := holds || cmp.Or(item.Namespace, namespace) == from.Namespace && slices.Contains(names, name)
		if goes && !slices.Contains(left, name) {
			left = append(left, name)
		}
		return goes
	}
	records, err := editRecords(ctx, s, namespace, release, dryRun, without(leaves))
	if err != nil {
		return nil, fmt.Errorf("the %s cannot leave the Helm release %q, so `helm uninstall` would delete it; "+
			"this needs the right to list and patch the Secrets of the namespace %s: %w", session.Describe(from), release, namespace, err)
	} else if records == 0 {
		s.Warn(fmt.Sprintf("The Helm release %q has no record in the cluster. If Helm keeps it in a database, `helm uninstall` deletes the %s.",
			release, session.Describe(from)))
	}
	return left, nil
}

// EmptyHelm takes every object and hook out of a release. One that is not installed has none.
func EmptyHelm(ctx context.Context, s session.Session, namespace, release string) error {
	if err := s.Require(); err != nil {
		return err
	}
	records, err := editRecords(ctx, s, namespace, release, false, empty)
	if err != nil {
		return fmt.Errorf("the Helm release %q cannot be emptied, so `helm uninstall` would delete its objects; "+
			"this needs the right to list and patch the Secrets of the namespace %s: %w", release, namespace, err)
	} else if records == 0 {
		s.Warn(fmt.Sprintf("The Helm release %q has no record in the namespace %s. If Helm keeps it in a database, do not uninstall it.",
			release, namespace))
	} else {
		s.Info(fmt.Sprintf("The Helm release %q is empty now, so `helm uninstall` deletes nothing.", release))
	}
	return nil
}

// record is one revision of a release. The fields that no edit changes stay as Helm wrote them.
type record map[string]json.RawMessage

// recordEdit reports whether it has changed the record.
type recordEdit func(record) (bool, error)

func empty(r record) (bool, error) {
	delete(r, "hooks")
	r["manifest"] = json.RawMessage(`""`)
	return true, nil
}

func without(leaves func(*session.Object) bool) recordEdit {
	return func(r record) (bool, error) {
		var manifest string
		if r["manifest"] != nil && json.Unmarshal(r["manifest"], &manifest) != nil {
			return false, errRecord
		}
		kept, changed, err := editManifest(manifest, leaves)
		r["manifest"], _ = json.Marshal(kept) // It is text.
		return changed, err
	}
}

// editRecords returns how many revisions of the release are in force.
func editRecords(ctx context.Context, s session.Session, namespace, release string, dryRun bool, change recordEdit) (count int, _ error) {
	err := retry.RetryOnConflict(session.ConflictRetry, func() (err error) {
		count, err = editRecordsOnce(ctx, s, namespace, release, dryRun, change)
		return err
	})
	return count, err
}

// editRecordsOnce looks in Secrets, and else in ConfigMaps, since Helm can keep records in either.
func editRecordsOnce(
	ctx context.Context, s session.Session, namespace, release string, dryRun bool, change recordEdit,
) (count int, _ error) {
	if problems := validation.IsValidLabelValue(release); len(problems) > 0 {
		return 0, errors.New("that is not the name of a release")
	}
	selector := "owner=helm,status!=superseded,name=" + release
	edit := func(text string, write func(string) error) error {
		count++
		edited, err := editRecord(text, change)
		if err != nil || edited == "" {
			return err
		}
		return write(edited)
	}
	patch := func(version string, value any) session.Tree {
		return session.Tree{"metadata": session.Tree{"resourceVersion": version}, "data": session.Tree{"release": value}}
	}
	secrets := cluster.Secrets.In(s.Cluster, namespace).DryRun(dryRun)
	inSecrets, err := secrets.Select(ctx, selector)
	for _, record := range inSecrets {
		err = cmp.Or(err, edit(string(record.Data["release"]), func(edited string) error {
			_, err := secrets.Patch(ctx, record.Name, types.MergePatchType, patch(record.ResourceVersion, []byte(edited)), stored.AdoptingManager)
			return err
		}))
	}
	if err != nil || count > 0 {
		return count, err
	}
	configMaps := cluster.ConfigMaps.In(s.Cluster, namespace).DryRun(dryRun)
	inConfigMaps, err := configMaps.Select(ctx, selector)
	for _, record := range inConfigMaps {
		err = cmp.Or(err, edit(record.Data["release"], func(edited string) error {
			_, err := configMaps.Patch(ctx, record.Name, types.MergePatchType, patch(record.ResourceVersion, edited), stored.AdoptingManager)
			return err
		}))
	}
	return count, err
}

// editRecord returns "" if nothing changes. A record is JSON, compressed and in base64.
func editRecord(text string, change recordEdit) (string, error) {
	var decoded record
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader([]byte(text))))
	if err != nil || json.NewDecoder(reader).Decode(&decoded) != nil || decoded == nil {
		return "", errRecord
	}
	if changed, err := change(decoded); err != nil || !changed {
		return "", err
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(writer).Encode(decoded), writer.Close()); err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(packed.Bytes()), nil
}

// editManifest leaves the other documents as they are written.
func editManifest(manifest string, leaves func(*session.Object) bool) (kept string, changed bool, _ error) {
	goes := func(item any) bool {
		tree, _ := item.(session.Tree)
		text := func(path string) string { value, _ := session.Field(tree, path).(string); return value }
		var object session.Object
		object.Kind, object.Namespace, object.Name = text("/kind"), text("/metadata/namespace"), text("/metadata/name")
		return leaves(&object)
	}
	var edited bytes.Buffer
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader([]byte(manifest))))
	for {
		document, err := documents.Read()
		var tree session.Tree
		if errors.Is(err, io.EOF) {
			return edited.String(), changed, nil
		} else if err != nil || yaml.Unmarshal(document, &tree) != nil {
			return "", false, errRecord
		}
		if items, isList := tree["items"].([]any); isList && slices.ContainsFunc(items, goes) {
			tree["items"], changed = slices.DeleteFunc(items, goes), true
			document, _ = yaml.Marshal(tree) // It was decoded from YAML.
		} else if goes(tree) {
			changed = true
			continue
		}
		edited.WriteString("---\n")
		edited.Write(bytes.TrimPrefix(document, []byte("---\n")))
	}
}
