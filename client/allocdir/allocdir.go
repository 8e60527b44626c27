// Package allocdir lays out an allocation's folder, and reads it on behalf of
// users while its tasks may be changing it.
package allocdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	sharedName   = "alloc"
	secretsName  = "secrets"
	incomingName = ".incoming"
	// logsPath is where the logs are, within the folder.
	logsPath = sharedName + "/logs"
)

// Dir is the absolute path of an allocation's folder.
type Dir string

// Shared returns the folder that all the tasks may write.
func (d Dir) Shared() string { return filepath.Join(string(d), sharedName) }

// Logs returns the folder of the tasks' logs.
func (d Dir) Logs() string { return filepath.Join(string(d), logsPath) }

// Task returns a task's folder.
func (d Dir) Task(name string) string { return filepath.Join(string(d), name) }

// Local returns a task's folder for its own files.
func (d Dir) Local(task string) string { return filepath.Join(d.Task(task), "local") }

// Secrets returns the folder of a task that is never served.
func (d Dir) Secrets(task string) string { return filepath.Join(d.Task(task), secretsName) }

// Owned returns the folders that belong to a task's user.
func (d Dir) Owned(task string) []string {
	return []string{d.Task(task), d.Local(task), d.Secrets(task), filepath.Join(d.Task(task), "tmp")}
}

// Build makes whatever is missing of the shared folders and one task's. With
// otherUsers, not all tasks run as the agent's user, so anyone may write the shared ones.
func (d Dir) Build(task string, otherUsers bool) error {
	if task == sharedName || task == incomingName || task == "." || !filepath.IsLocal(task) || strings.Contains(task, "/") {
		return fmt.Errorf("a task cannot be named %q", task)
	}
	if err := os.Mkdir(string(d), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	// The sticky bit keeps a task from swapping the logs for something else.
	shared, guarded := fs.FileMode(0o755), fs.FileMode(0o755)
	if otherUsers {
		shared, guarded = 0o777, 0o777|fs.ModeSticky
	}
	for _, dir := range []struct {
		path string
		mode fs.FileMode
	}{
		{".", 0o755},
		{sharedName, guarded}, {logsPath, guarded}, {sharedName + "/data", shared}, {sharedName + "/tmp", guarded},
		{task, 0o755}, {task + "/local", 0o755}, {task + "/tmp", 0o755}, {task + "/" + secretsName, 0o700},
	} {
		err := root.Mkdir(dir.path, dir.mode.Perm())
		if otherUsers && (err == nil || dir.path == ".") { // whatever the umask
			err = root.Chmod(dir.path, dir.mode)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Remove deletes the folder, with any that a task has made read-only.
func (d Dir) Remove() error {
	if os.RemoveAll(string(d)) == nil {
		return nil
	}
	d.DropSecrets()
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	_ = walk(root, ".", fs.ModeDir, func(path string, kind fs.FileMode) error {
		if kind.IsDir() {
			_ = root.Chmod(path, 0o700) // the second attempt reports what is still in the way
		}
		return nil
	})
	return os.RemoveAll(string(d))
}
