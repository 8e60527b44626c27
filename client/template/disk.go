package template

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"drover/drivers"
	"drover/drivers/taskfile"
)

// place is a file within a folder that it cannot leave, whatever links the task has planted.
type place struct{ root, name string }

// resolve finds a path in the task's folder or the shared one. An absolute path is
// either the host's name for one of those, or as an isolated task sees them.
func (t *Task) resolve(path string) (place, error) {
	full := filepath.Join(t.Dir, path)
	if filepath.IsAbs(path) {
		if rest, shared := strings.CutPrefix(path, drivers.SharedPath+"/"); shared {
			full = filepath.Join(t.SharedDir, rest)
		}
		if strings.HasPrefix(path, t.Dir+"/") || strings.HasPrefix(path, t.SharedDir+"/") {
			full = filepath.Clean(path)
		}
	}
	for _, root := range []string{t.Dir, t.SharedDir} {
		if name, within := strings.CutPrefix(full, root+"/"); within {
			return place{root, name}, nil
		}
	}
	return place{}, fmt.Errorf("%.200q is outside the task's folder and the allocation's shared one", path)
}

func (p place) read(limit int) ([]byte, error) {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, _, err := taskfile.Open(root, p.name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, limit)
}

// owner is a user and a group; -1 leaves one as the agent's.
type owner struct{ uid, gid int }

// write replaces the file in one step. Folders that it has to make belong to dirs.
func (p place) write(data []byte, perms fs.FileMode, file, dirs owner) error {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return err
	}
	defer root.Close()
	dir := filepath.Dir(p.name)
	if err := makeDirs(root, dir, dirs); err != nil {
		return err
	}
	temporary := filepath.Join(dir, ".render-"+rand.Text())
	f, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chown(file.uid, file.gid), f.Chmod(perms.Perm()), f.Sync(), f.Close()); err == nil {
		err = root.Rename(temporary, p.name)
	}
	if err != nil {
		_ = root.Remove(temporary) // the first failure is the one to tell
	}
	return err
}

func makeDirs(root *os.Root, path string, o owner) error {
	if _, err := root.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == "." {
		return err
	}
	if err := makeDirs(root, filepath.Dir(path), o); err != nil {
		return err
	}
	if err := root.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := root.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return errors.Join(dir.Chown(o.uid, o.gid), dir.Chmod(0o755), dir.Close())
}

func readAtMost(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}
