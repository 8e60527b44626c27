package allocdir

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"drover/drivers/taskfile"
	"drover/internal/refusal"
)

// namesPerPass bounds the memory of a listing. A task may put millions of files in
// a folder, which is then read once for each so many of them.
const namesPerPass = 1 << 16

// List visits what a folder holds, by name, and no more than most entries unless that is 0. Links are not followed.
func (d Dir) List(path string, most int, visit func(fs.FileInfo) error) error {
	return d.list(path, "", most, namesPerPass, visit)
}

func (d Dir) list(path, prefix string, most, perPass int, visit func(fs.FileInfo) error) error {
	dir, info, err := d.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !info.IsDir() {
		return refusal.Invalid.Errorf("%q is not a folder", path)
	}
	for after, left := "", cmp.Or(most, math.MaxInt); left > 0; {
		want := min(left, perPass)
		names, err := firstNames(dir, want, func(name string) bool { return name > after && strings.HasPrefix(name, prefix) })
		if err != nil {
			return err
		}
		for _, after = range names {
			info, err := os.Lstat(taskfile.PathOf(dir) + "/" + after)
			if err == nil {
				left, err = left-1, visit(info)
			} else if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err != nil {
				return err
			}
		}
		if len(names) < want {
			break
		}
	}
	return nil
}

// firstNames returns, in order, the first n of a folder's names that are wanted.
func firstNames(dir *os.File, n int, wanted func(string) bool) (first []string, err error) {
	if _, err := dir.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	trim := func() []string {
		slices.Sort(first)
		return slices.Delete(first, min(n, len(first)), len(first))
	}
	for name, err := range taskfile.Entries(dir.Readdirnames) {
		if err != nil {
			return nil, err
		}
		if !wanted(name) {
			continue
		}
		if first = append(first, name); len(first) >= 2*n {
			first = trim()
		}
	}
	return trim(), nil
}

// walk visits an entry and then all below it, in no order. Unlike fs.WalkDir, it holds no whole folder.
func walk(root *os.Root, name string, kind fs.FileMode, visit func(name string, kind fs.FileMode) error) error {
	if err := visit(name, kind); err != nil || !kind.IsDir() {
		return err
	}
	dir, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0) // a pipe in its place would block
	if err != nil {
		return err
	}
	defer dir.Close()
	for entry, err := range taskfile.Entries(dir.ReadDir) {
		if err == nil {
			err = walk(root, filepath.Join(name, entry.Name()), entry.Type(), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// LogFile is one of the files that a task's stdout or stderr rotates through.
type LogFile struct {
	Path   string // within the folder
	Number int
	Size   int64
}

// LogFiles returns the files of a task's stream, oldest first.
func (d Dir) LogFiles(task, stream string) (files []LogFile, err error) {
	prefix := task + "." + stream + "."
	err = d.list(logsPath, prefix, 0, namesPerPass, func(entry fs.FileInfo) error {
		if number, err := strconv.Atoi(entry.Name()[len(prefix):]); err == nil && entry.Mode().IsRegular() {
			files = append(files, LogFile{logsPath + "/" + entry.Name(), number, entry.Size()})
		}
		return nil
	})
	if refusal.KindOf(err) == refusal.NotFound {
		return nil, nil
	}
	slices.SortFunc(files, func(a, b LogFile) int { return cmp.Compare(a.Number, b.Number) })
	return files, err
}
