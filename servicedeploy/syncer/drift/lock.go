package drift

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

// locked looks for the stack's lock without taking it, which could fail someone's deployment.
// The CLI cannot show a lock in a bucket; there, only an update meets it.
func (c *cli) locked(ctx context.Context) (bool, error) {
	workspace := c.stack.Workspace()
	backend, err := workspace.WhoAmIDetails(ctx)
	if err != nil {
		return false, err
	}
	if strings.HasPrefix(backend.URL, "http") {
		stacks, err := workspace.ListStacks(ctx)
		return slices.ContainsFunc(stacks, func(s auto.StackSummary) bool {
			return s.UpdateInProgress && sameStack(s.Name, c.stack.Name())
		}), err
	}
	root, isLocal := strings.CutPrefix(backend.URL, "file://")
	if !isLocal {
		return false, nil
	}
	project, err := workspace.ProjectSettings(ctx)
	if err != nil {
		return false, err
	}
	root, err = backendDir(root, workspace.WorkDir())
	if err != nil {
		return false, err
	}
	return hasLockFile(root, string(project.Name), path.Base(c.stack.Name()))
}

// sameStack compares names of the forms "stack", "org/stack" and "org/project/stack" within one project.
// A listing leaves out only the default organization.
func sameStack(listed, wanted string) bool {
	listedOrg, _, listedHasOrg := strings.Cut(listed, "/")
	wantedOrg, _, _ := strings.Cut(wanted, "/")
	return path.Base(listed) == path.Base(wanted) && (!listedHasOrg || listedOrg == wantedOrg)
}

// backendDir resolves what follows "file://" as the CLI does when it runs in workDir.
func backendDir(location, workDir string) (string, error) {
	location, _, _ = strings.Cut(location, "?")
	if rest, inHome := strings.CutPrefix(location, "~"); inHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(location) {
		return location, nil
	}
	return filepath.Join(workDir, location), nil
}

func hasLockFile(root, project, stack string) (bool, error) {
	locks := filepath.Join(root, ".pulumi", "locks")
	// The second layout is that of backends made before stacks were scoped by project.
	for _, dir := range []string{filepath.Join(locks, "organization", project, stack), filepath.Join(locks, stack)} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".json" }) {
			return true, nil
		}
	}
	return false, nil
}
