package allocdir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"drover/drivers/taskfile"
)

// SocketName is that of the task API's socket in a task's secrets.
const SocketName = "api.sock"

// secretsOptions leaves room for certificates and keys. Only what is used takes memory.
const secretsOptions = "size=1m,mode=0700"

// OpenSecrets opens a task's secrets folder, unless the task has put a link in its place.
func (d Dir) OpenSecrets(task string) (*os.File, error) {
	return os.OpenFile(d.Secrets(task), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
}

// MountSecrets keeps a task's secrets in memory, if the agent may mount and has not yet.
func (d Dir) MountSecrets(task string) error {
	dir, err := d.OpenSecrets(task)
	if err != nil {
		return err
	}
	defer dir.Close()
	var inner, outer unix.Stat_t
	if err := errors.Join(unix.Fstat(int(dir.Fd()), &inner), unix.Stat(d.Task(task), &outer)); err != nil || inner.Dev != outer.Dev {
		return err
	}
	err = unix.Mount("tmpfs", taskfile.PathOf(dir), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, secretsOptions)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("mounting the secrets folder: %w", err)
	}
	return nil
}

// DropSecrets frees the secrets of all tasks that are kept in memory.
func (d Dir) DropSecrets() {
	tasks, _ := os.ReadDir(string(d))
	for _, task := range tasks {
		if task.IsDir() && task.Name() != sharedName {
			_ = unix.Unmount(d.Secrets(task.Name()), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // most are no mounts
		}
	}
}

// Owner is a user and a group of the host.
type Owner struct{ UID, GID int }

// WriteFile replaces a file within a task's folder, all at once. Neither its name
// nor a link can lead elsewhere. With an owner, no other user can read it.
func (d Dir) WriteFile(task, name string, data []byte, owner *Owner) error {
	root, err := os.OpenRoot(d.Task(task))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	draft := name + "." + rand.Text()
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if owner != nil {
		err = file.Chown(owner.UID, owner.GID)
	} else {
		err = file.Chmod(0o644)
	}
	_, failure := file.Write(data)
	if err = errors.Join(err, failure, file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
	}
	return err
}
