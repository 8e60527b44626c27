package allocdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"drover/drivers/taskfile"
	"drover/internal/refusal"
)

var errSecret = refusal.Denied.Errorf("a task's secrets cannot be read")

// Open opens a regular file or a folder for reading. Neither the path nor a link
// on it can lead out of d or into a task's secrets. A leading slash means d.
func (d Dir) Open(path string) (*os.File, fs.FileInfo, error) {
	name := filepath.Clean("./" + path)
	file, info, err := d.open(name)
	if failure, ok := errors.AsType[*fs.PathError](err); ok { // its path is the host's business
		kind := refusal.Invalid
		if errors.Is(err, fs.ErrNotExist) {
			kind = refusal.NotFound
		}
		err = kind.Errorf("%q: %w", path, failure.Err)
	}
	return file, info, err
}

func (d Dir) open(name string) (*os.File, fs.FileInfo, error) {
	if err := refuseSecret(name); err != nil {
		return nil, nil, err
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, info, err := taskfile.Open(root, name, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	if err := d.refuseLinkedSecret(file); err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func refuseSecret(name string) error {
	if parts := strings.Split(name, "/"); len(parts) > 1 && parts[0] != sharedName && parts[1] == secretsName {
		return errSecret
	}
	return nil
}

// refuseLinkedSecret asks the kernel where the open file really is.
func (d Dir) refuseLinkedSecret(file *os.File) error {
	actual, err := os.Readlink(taskfile.PathOf(file))
	if err != nil {
		return err
	}
	root, err := filepath.EvalSymlinks(string(d))
	if err != nil {
		return err
	}
	name, err := filepath.Rel(root, actual)
	if err != nil || !filepath.IsLocal(name) { // as when the secrets have just been unmounted
		return errSecret
	}
	return refuseSecret(name)
}
