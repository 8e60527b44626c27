package supervisor

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"drover/drivers/logrotate"
	"drover/drivers/taskfile"
)

// drainTimeout bounds the wait for a pipe that the task passed to a process outside it.
const drainTimeout = 2 * time.Second

// logs copies the task's stdout and stderr into rotated files.
type logs struct {
	limits  atomic.Pointer[logrotate.Limits]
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
	dir, err := taskfile.OpenFolder(spec.LogDir)
	if err != nil {
		return nil, nil, err
	}
	if stdout, err = l.pipe(dir, spec.LogName+".stdout", spec.User); err != nil {
		return nil, nil, err
	}
	stderr, err = l.pipe(dir, spec.LogName+".stderr", spec.User)
	return stdout, stderr, err
}

func (l *logs) pipe(dir *os.Root, name string, user *syscall.Credential) (*os.File, error) {
	files, err := logrotate.Open(dir, name, &l.limits)
	if err != nil {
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
			_, _ = files.Write(buf[:n]) // a full disk loses output, but must not block the task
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
