package allocdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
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

// List returns what a folder holds, by name. Links are not followed.
func (d Dir) List(path string) ([]fs.FileInfo, error) {
	dir, info, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if !info.IsDir() {
		return nil, refusal.Invalid.Errorf("%q is not a folder", path)
	}
	entries, err := dir.Readdir(0)
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// LogFile is one of the files that a task's stdout or stderr rotates through.
type LogFile struct {
	Path   string // within the folder
	Number int
	Size   int64
}

// LogFiles returns the files of a task's stream, oldest first.
func (d Dir) LogFiles(task, stream string) ([]LogFile, error) {
	entries, err := d.List(logsPath)
	if refusal.KindOf(err) == refusal.NotFound {
		return nil, nil
	}
	var files []LogFile
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), task+"."+stream+".")
		if number, err := strconv.Atoi(suffix); ours && err == nil && entry.Mode().IsRegular() {
			files = append(files, LogFile{logsPath + "/" + entry.Name(), number, entry.Size()})
		}
	}
	slices.SortFunc(files, func(a, b LogFile) int { return cmp.Compare(a.Number, b.Number) })
	return files, err
}
