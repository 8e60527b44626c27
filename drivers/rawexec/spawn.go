package rawexec

import (
	"encoding/json"
	"os"
	"syscall"
	"time"

	"drover/drivers/supervisor"
)

// refillDelay keeps the next supervisor's start from taking the CPU while the
// last task starts up and is reported.
const refillDelay = 10 * time.Millisecond

// child is a supervisor that this process started.
type child struct {
	conn    *os.File
	process *os.Process
}

func spawn() (*child, error) {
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
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &child{ours, process}, nil
}

// release hangs up, which ends a supervisor that has no task.
func (c *child) release() {
	c.conn.Close()
	go c.process.Wait() //nolint:errcheck // only reaps it
}

// dispatch gives spec to the spare supervisor, or else to a new one.
func (d *Driver) dispatch(spec supervisor.Spec) (*child, error) {
	d.mu.Lock()
	spare := d.spare
	d.spare = nil
	d.mu.Unlock()
	if spare != nil && spare.give(spec) == nil {
		return spare, nil
	}
	fresh, err := spawn()
	if err != nil {
		return nil, err
	}
	return fresh, fresh.give(spec)
}

func (c *child) give(spec supervisor.Spec) error {
	err := json.NewEncoder(c.conn).Encode(spec)
	if err != nil {
		c.release()
	}
	return err
}

func (d *Driver) refill() {
	d.mu.Lock()
	if d.spare != nil || d.filling || d.closed {
		d.mu.Unlock()
		return
	}
	d.filling = true
	d.mu.Unlock()

	spare, _ := spawn() // the next Start meets the error itself, if it lasts

	d.mu.Lock()
	defer d.mu.Unlock()
	d.filling = false
	if !d.closed {
		d.spare = spare
	} else if spare != nil {
		spare.release()
	}
}
