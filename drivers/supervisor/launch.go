package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
)

var errEnded = errors.New("the task has ended")

// launch starts a process in the task's container. adopt is called with the
// lock held and before the process is our child, so its exit cannot be missed.
func (t *tree) launch(request Launch, stdio []uintptr, adopt func(Launched)) error {
	request.OwnPIDs = ownPIDs()
	launcher, pid, err := t.startLauncher(stdio)
	if err != nil {
		return fmt.Errorf("starting the container's launcher: %w", err)
	}
	defer launcher.Close()
	answer := Launched{launcher: pid}
	if err = json.NewEncoder(launcher).Encode(request); err == nil {
		err = json.NewDecoder(launcher).Decode(&answer)
	}
	if err != nil {
		return fmt.Errorf("the container's launcher did not answer: %w", err)
	}
	if answer.Error != "" {
		return errors.New(answer.Error)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	adopt(answer)
	return nil
}

func (t *tree) startLauncher(stdio []uintptr) (conn *os.File, pid int, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.exited {
		return nil, 0, errEnded
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	defer syscall.Close(pair[1])
	sys := &syscall.SysProcAttr{}
	if ownPIDs() {
		sys.Cloneflags = syscall.CLONE_NEWNS
	}
	attr := &syscall.ProcAttr{Env: []string{"GOMAXPROCS=2"}, Files: append(stdio[:3:3], uintptr(pair[1])), Sys: sys}
	if pid, err = fork("/proc/self/exe", []string{LauncherName}, attr); err != nil {
		syscall.Close(pair[0])
		return nil, 0, err
	}
	return os.NewFile(uintptr(pair[0]), "launcher"), pid, nil
}

// release lets the main process run, once the launcher is gone: some programs end when their parent does.
func (l Launched) release() error {
	_, _ = syscall.Wait4(l.launcher, nil, 0, nil)
	// It stays open for as long as we live, so we need not wait for a process that may have died.
	if _, err := syscall.Open(l.Gate, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err != nil {
		_ = syscall.Kill(l.PID, syscall.SIGKILL)
		return fmt.Errorf("opening %s: %w", l.Gate, err)
	}
	return nil
}

func (l Launched) ranOutOfMemory() bool {
	counts, _ := os.ReadFile(l.OOMFile) // none without a container
	_, count, found := bytes.Cut(counts, []byte("\noom_kill "))
	return found && !bytes.HasPrefix(count, []byte("0"))
}

func (l Launched) removeCgroups() {
	for _, dir := range l.Cgroups {
		_ = syscall.Rmdir(dir) // the driver's Destroy tries again
	}
}
