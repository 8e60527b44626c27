// Package taskfile opens what is in a folder that a task can change, for a process
// with more rights than the task has.
//
// The task supervisor uses it, so it imports as little as that does.
package taskfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

const (
	pathOnly = 0x200000 // O_PATH, which package syscall lacks
	maxLinks = 8
)

var errSpecial = errors.New("neither a regular file nor a folder")

// Open opens a regular file or a folder in root. It opens nothing else, not even to
// look at it: a container's root can make a node for any of the host's devices, and
// merely opening some of those has effects.
func Open(root *os.Root, name string, flag int) (*os.File, fs.FileInfo, error) {
	handle, info, err := find(root, name)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, nil, &fs.PathError{Op: "open", Path: name, Err: errSpecial}
	}
	// Without O_NONBLOCK, a lease that the task holds on the file would make this wait.
	fd, err := syscall.Open(PathOf(handle), flag|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), handle.Name()), info, nil
}

// find returns a handle that cannot be read. For that, root follows every link but the last.
func find(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	for range maxLinks {
		handle, err := root.OpenFile(name, pathOnly, 0)
		if err != nil {
			return nil, nil, err
		}
		info, err := handle.Stat()
		if err == nil && info.Mode().Type() != fs.ModeSymlink {
			return handle, info, nil
		}
		handle.Close()
		if err != nil {
			return nil, nil, err
		}
		target, err := root.Readlink(name)
		if err != nil {
			return nil, nil, err
		}
		if dir, _ := split(name); strings.HasPrefix(target, "/") {
			name = target // which root refuses
		} else {
			name = dir + target
		}
	}
	return nil, nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
}

// OpenFolder opens a folder whose parent a task can write. A link in its place cannot lead out of the parent.
func OpenFolder(path string) (*os.Root, error) {
	dir, name := split(path)
	parent, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return parent.OpenRoot(name)
}

// PathOf returns a short path that leads to an open file whatever becomes of its name.
func PathOf(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/') + 1
	return path[:i], path[i:]
}
