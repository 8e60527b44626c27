// Package drivers is the interface between a client and the ways of running a
// task. Package drivertest checks that a driver keeps it.
package drivers

import (
	"errors"
	"syscall"
	"time"

	"drover/internal/model"
)

var (
	// ErrNoRun means that a task was never started, or that its run left no
	// trace, as when the host lost power.
	ErrNoRun = errors.New("the task has no run")
	// ErrTemporary marks a failure to start that is the host's and may pass.
	ErrTemporary = errors.New("temporary failure")
)

// Driver starts tasks, which outlive the process that started them.
type Driver interface {
	// Fingerprint says whether the driver can run tasks on this node.
	Fingerprint() model.Driver
	// Start begins a new run of a task, whose last run must have ended.
	Start(Task) (Run, error)
	// Attach finds the latest run that was started with this Task.StateDir,
	// whether or not it has ended, or returns ErrNoRun.
	Attach(stateDir string) (Run, error)
	// Close frees what the driver holds. It stops no task.
	Close()
}

// Task is what a driver needs to start a task.
type Task struct {
	Spec *model.Task
	// Expand resolves the ${...} references in Spec's user and configuration.
	Expand func(string) string
	Env    map[string]string // all of it, resolved

	Dir string // the task's folder
	// OwnDirs are handed to the task's user.
	OwnDirs []string
	LogDir  string // for NAME.stdout.N and NAME.stderr.N
	// StateDir exists, belongs to this task's driver and is hidden from the task's user.
	StateDir string
}

// Run is one execution of a task, with every process that it starts.
type Run interface {
	// StartedAt tells this run from the task's others.
	StartedAt() model.Time
	// Wait blocks until every process is gone and all output is in the logs.
	// After Detach it returns at once, and its result means nothing.
	Wait() Exit
	// Signal signals the main process.
	Signal(syscall.Signal) error
	// Stop signals every process, with the driver's default for 0, and kills what
	// is left after timeout. It does not wait, and goes on without the caller.
	Stop(signal syscall.Signal, timeout time.Duration)
	// LimitLogs changes how many log files are kept, and their size.
	LimitLogs(model.Logs)
	// Usage measures the processes.
	Usage() (Usage, error)
	// Detach lets go of the run and leaves it as it is.
	Detach()
}

// Exit is how a run's main process ended.
type Exit struct {
	Code   int // 128 plus Signal, if a signal ended it
	Signal int
	Time   model.Time
	Err    error // set when the status could not be learned
}

// Success reports whether the task exited with 0.
func (e Exit) Success() bool { return e.Code == 0 && e.Err == nil }

// Usage is what a run holds now, and the CPU time it has had so far.
type Usage struct {
	RSS          uint64 // bytes
	User, System time.Duration
}
