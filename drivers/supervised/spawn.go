package supervised

import (
	"fmt"
	"os"
	"syscall"

	"drover/drivers"
	"drover/drivers/netns"
	"drover/drivers/supervisor"
)

// Child is a supervisor that this process started, and that has no task yet.
type Child struct {
	conn    *os.File
	process *os.Process
}

// Namespaces are those of a supervisor, and so of its task. The zero value is the agent's.
type Namespaces struct {
	NetworkPath string
	OwnPIDs     bool
}

// Spawn starts a supervisor.
func Spawn(in Namespaces) (child *Child, err error) {
	start := func() (err error) {
		child, err = spawn(in.OwnPIDs)
		return err
	}
	if in.NetworkPath == "" {
		err = start()
	} else {
		err = netns.Within(in.NetworkPath, start)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: starting the task's supervisor: %w", drivers.ErrTemporary, err)
	}
	return child, nil
}

func spawn(ownPIDs bool) (*Child, error) {
	sys := &syscall.SysProcAttr{Setsid: true}
	if ownPIDs {
		sys.Cloneflags = syscall.CLONE_NEWPID
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "agent")
	defer theirs.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		ours.Close()
		return nil, err
	}
	defer null.Close()
	// This path is the running binary even after an upgrade has replaced its file.
	process, err := os.StartProcess("/proc/self/exe", []string{supervisor.Name}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=2"},
		Files: []*os.File{null, null, null, theirs},
		Sys:   sys,
	})
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &Child{ours, process}, nil
}

// PID returns the supervisor's process ID.
func (c *Child) PID() int { return c.process.Pid }

// Alive reports whether the supervisor is still waiting for a task.
func (c *Child) Alive() bool {
	_, err := c.conn.WriteString(" ") // which JSON ignores
	return err == nil
}

// Release hangs up, which ends a supervisor that has no task.
func (c *Child) Release() {
	c.conn.Close()
	go c.process.Wait() //nolint:errcheck // only reaps it
}
