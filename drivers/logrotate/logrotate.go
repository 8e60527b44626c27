// Package logrotate writes a task's output to numbered files of bounded size.
//
// The task supervisor uses it, so it imports as little as that does.
package logrotate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"drover/drivers/taskfile"
)

// Limits bounds one stream.
type Limits struct {
	Files     int
	FileBytes int64
}

// NewLimits takes a job's figures, and raises them to one file of one MiB.
func NewLimits(files, fileMB int) *Limits {
	return &Limits{Files: max(files, 1), FileBytes: int64(max(fileMB, 1)) << 20}
}

// Writer writes one stream to files numbered from 0, and deletes the oldest.
type Writer struct {
	dir    *os.Root
	prefix string
	limits *atomic.Pointer[Limits]

	file *os.File
	size int64
	last int
	kept []int // the numbers of the earlier files, in order. A task may have planted any.
}

// Open returns a Writer for the files name.0, name.1 and so on. The caller
// keeps dir open, and may change limits at any time.
func Open(dir *os.Root, name string, limits *atomic.Pointer[Limits]) (*Writer, error) {
	w := &Writer{dir: dir, prefix: name + ".", limits: limits}
	if err := w.resume(); err != nil {
		return nil, err
	}
	return w, nil
}

// Close closes the current file.
func (w *Writer) Close() error { return w.file.Close() }

// resume goes on in the last file of an earlier run.
func (w *Writer) resume() error {
	dir, err := w.dir.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	for name, err := range taskfile.Entries(dir.Readdirnames) {
		if err != nil {
			return err
		}
		suffix, ours := strings.CutPrefix(name, w.prefix)
		if n, err := strconv.Atoi(suffix); ours && err == nil && n >= 0 {
			w.kept = append(w.kept, n)
		}
	}
	slices.Sort(w.kept)
	if n := len(w.kept) - 1; n >= 0 {
		w.last, w.kept = w.kept[n], w.kept[:n]
	}
	return w.open(w.last)
}

func (w *Writer) open(number int) error {
	name, size := w.prefix+strconv.Itoa(number), int64(0)
	file, err := w.dir.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		var info fs.FileInfo
		if file, info, err = taskfile.Open(w.dir, name, os.O_WRONLY|os.O_APPEND); err == nil {
			size = info.Size()
		}
	}
	if err != nil {
		return err
	}
	w.file.Close()
	w.file, w.size, w.last = file, size, number
	return nil
}

// Position returns the number of the current file, and its size.
func (w *Writer) Position() (file int, size int64) { return w.last, w.size }

// Write ends a file at the end of a line, where one is near.
func (w *Writer) Write(p []byte) (written int, err error) {
	limits := w.limits.Load()
	for {
		part := p
		room := max(limits.FileBytes-w.size, 0)
		if int64(len(p)) > room {
			part = p[:room]
			if end := bytes.LastIndexByte(part, '\n'); end >= 0 {
				part = part[:end+1]
			}
		}
		n, err := w.file.Write(part)
		w.size += int64(n)
		written += n
		if p = p[n:]; err != nil || len(p) == 0 {
			return written, err
		}
		if err := w.open(w.last + 1); err != nil {
			return written, err
		}
		for w.kept = append(w.kept, w.last-1); len(w.kept) >= limits.Files; w.kept = w.kept[1:] {
			_ = w.dir.Remove(w.prefix + strconv.Itoa(w.kept[0])) // a log shipper may have
		}
	}
}
