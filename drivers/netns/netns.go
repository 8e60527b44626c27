// Package netns runs a function in another network namespace than the process's.
package netns

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Own is the namespace of the thread that opens it.
const Own = "/proc/thread-self/ns/net"

// Within runs f in the namespace at path.
func Within(path string, f func() error) error {
	target, err := os.Open(path)
	if err != nil {
		return err
	}
	defer target.Close()
	return onSpareThread(func() error { return os.NewSyscallError("joining "+path, join(target)) }, f)
}

// WithinNew runs f in a new namespace.
func WithinNew(f func() error) error {
	return onSpareThread(func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }, f)
}

func join(namespace *os.File) error { return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET) }

func onSpareThread(enter, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // a thread that cannot go back stays locked, and ends with this goroutine
		home, err := os.Open(Own)
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		if err = enter(); err == nil {
			err = f()
		}
		if join(home) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}
