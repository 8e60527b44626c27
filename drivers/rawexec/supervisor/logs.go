package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// drainTimeout bounds the wait for a pipe that the task passed to a process outside it.
const drainTimeout = 2 * time.Second

// logs copies the task's stdout and stderr into rotated files.
type logs struct {
	limits  atomic.Pointer[LogLimits]
	pipes   []*os.File
	copying sync.WaitGroup
}

// open returns what the task should write to.
func (l *logs) open(spec Spec) (stdout, stderr *os.File, err error) {
	if spec.LogDir == "" {
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		return null, null, err
	}
	l.limits.Store(&spec.LogLimits)
	dir, err := os.OpenRoot(spec.LogDir)
	if err != nil {
		return nil, nil, err
	}
	if stdout, err = l.pipe(dir, spec.LogName+".stdout.", spec.User); err != nil {
		return nil, nil, err
	}
	stderr, err = l.pipe(dir, spec.LogName+".stderr.", spec.User)
	return stdout, stderr, err
}

func (l *logs) pipe(dir *os.Root, prefix string, user *syscall.Credential) (*os.File, error) {
	files := &rotator{dir: dir, prefix: prefix, limits: &l.limits}
	if err := files.resume(); err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if user != nil { // or it could not open /dev/stdout
		if err := w.Chown(int(user.Uid), int(user.Gid)); err != nil {
			return nil, err
		}
	}
	l.pipes = append(l.pipes, r)
	l.copying.Go(func() {
		buf := make([]byte, 32<<10)
		for {
			n, err := r.Read(buf)
			_ = files.write(buf[:n]) // a full disk loses output, but must not block the task
			if err != nil {
				return
			}
		}
	})
	return w, nil
}

func (l *logs) drain() {
	for _, pipe := range l.pipes {
		_ = pipe.SetReadDeadline(time.Now().Add(drainTimeout))
	}
	l.copying.Wait()
}

// rotator writes one stream to files numbered from 0, and deletes the oldest.
type rotator struct {
	dir    *os.Root
	prefix string
	limits *atomic.Pointer[LogLimits]

	file         *os.File
	size         int64
	oldest, last int
}

// resume goes on in the last file of an earlier run.
func (r *rotator) resume() error {
	dir, err := r.dir.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	found := false
	for _, name := range names {
		suffix, ours := strings.CutPrefix(name, r.prefix)
		if n, err := strconv.Atoi(suffix); ours && err == nil && n >= 0 {
			if !found || n < r.oldest {
				r.oldest = n
			}
			found, r.last = true, max(r.last, n)
		}
	}
	return r.open(r.last)
}

func (r *rotator) open(number int) error {
	name := r.prefix + strconv.Itoa(number)
	file, err := r.dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return fmt.Errorf("%s is not a regular file", name)
	}
	r.file.Close()
	r.file, r.size, r.last = file, info.Size(), number
	return nil
}

// write ends a file at the end of a line, where one is near.
func (r *rotator) write(p []byte) error {
	limits := r.limits.Load()
	for {
		part := p
		room := max(limits.FileBytes-r.size, 0)
		if int64(len(p)) > room {
			part = p[:room]
			if end := bytes.LastIndexByte(part, '\n'); end >= 0 {
				part = part[:end+1]
			}
		}
		n, err := r.file.Write(part)
		r.size += int64(n)
		if p = p[n:]; err != nil || len(p) == 0 {
			return err
		}
		if err := r.open(r.last + 1); err != nil {
			return err
		}
		for ; r.oldest <= r.last-limits.Files; r.oldest++ {
			_ = r.dir.Remove(r.prefix + strconv.Itoa(r.oldest)) // a log shipper may have
		}
	}
}
