package allocdir

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Incoming returns a folder for files on their way here from another node. No task sees it.
func (d Dir) Incoming() Dir { return Dir(filepath.Join(string(d), incomingName)) }

// lasting returns the folders that pass to the next allocation, as far as they
// exist. One that is reached through a link does not count.
func (d Dir) lasting(tasks []string) (folders []string) {
	isFolder := func(name string) bool {
		info, err := os.Lstat(filepath.Join(string(d), name))
		return err == nil && info.IsDir()
	}
	add := func(parent, child string) {
		if name := parent + "/" + child; filepath.IsLocal(name) && isFolder(parent) && isFolder(name) {
			folders = append(folders, name)
		}
	}
	add(sharedName, "data")
	for _, task := range tasks {
		add(task, "local")
	}
	return folders
}

// TakeOver moves alloc/data and each task's local here from another folder. No
// task of either may be running, and Build must have been called for each.
func (d Dir) TakeOver(from Dir, tasks []string) error {
	for _, name := range from.lasting(tasks) {
		source, target := filepath.Join(string(from), name), filepath.Join(string(d), name)
		// Unlike os.Rename, this replaces an empty folder, which Build may be making again.
		err := syscall.Rename(source, target)
		if errors.Is(err, fs.ErrExist) { // an earlier agent came this far
			err = errors.Join(os.RemoveAll(target), syscall.Rename(source, target))
		}
		if err != nil {
			return fmt.Errorf("moving %s: %w", name, err)
		}
	}
	return nil
}

// Archive writes, as a tar file, what TakeOver would move. It has folders, regular files and links.
func (d Dir) Archive(w io.Writer, tasks []string) error {
	archive := tar.NewWriter(w)
	root, err := os.OpenRoot(string(d))
	if errors.Is(err, fs.ErrNotExist) { // no task ever came to start
		return archive.Close()
	} else if err != nil {
		return err
	}
	defer root.Close()
	for _, folder := range d.lasting(tasks) {
		err := walk(root, folder, fs.ModeDir, func(name string, kind fs.FileMode) error {
			if kind&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				return nil
			}
			return addEntry(archive, root, name)
		})
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func addEntry(archive *tar.Writer, root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	var target string
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err = root.Readlink(name); err != nil {
			return err
		}
	}
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return errors.Join(err, file.Close())
}
