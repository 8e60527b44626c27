// Package drivers is the interface between a client and the ways of running a
// task. Package drivertest checks that a driver keeps it.
package drivers

import (
	"context"
	"errors"
	"io"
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
	// Fingerprint says whether the driver can run tasks on this node now.
	Fingerprint() model.Driver
	// Isolated reports whether tasks see their folders at SharedPath, LocalPath and
	// SecretsPath, and inherit nothing of the agent's environment.
	Isolated() bool
	// Start begins a new run of a task, whose last run must have ended. ctx ends
	// the wait for it to begin, as for an image, and not the run.
	Start(context.Context, Task) (Run, error)
	// Attach finds the latest run that was started with this Task.StateDir,
	// whether or not it has ended, or returns ErrNoRun.
	Attach(stateDir string) (Run, error)
	// Destroy frees what is left of a task whose last run has ended, before its
	// folders are deleted. It may be called again.
	Destroy(stateDir string) error
	// ShareCores confines the tasks that have no cores of their own, running or yet to start, to these.
	ShareCores(cores []uint16)
	// Close frees what the driver holds. It stops no task.
	Close()
}

// NetworkHolder is a Driver whose tasks can join only a network namespace of its own making.
type NetworkHolder interface {
	// HoldNetwork returns the path of an allocation's namespace, which it makes if there is none.
	HoldNetwork(ctx context.Context, alloc model.ID, hostname string) (path string, err error)
	ReleaseNetwork(alloc model.ID) error
}

// Where an isolated task sees its folders.
const (
	SharedPath  = "/alloc"
	LocalPath   = "/local"
	SecretsPath = "/secrets"
)

// DefaultPIDsLimit bounds an isolated task's processes and threads, so that it cannot use up the host's.
const DefaultPIDsLimit = 16384

// MaxPIDsLimit is as many processes as Linux can have. It refuses a higher limit.
const MaxPIDsLimit = 1 << 22

// Task is what a driver needs to start a task.
type Task struct {
	Spec      *model.Task
	Alloc     model.ID
	Namespace string
	Job       *model.Job // with its group alone
	Node      model.NodeFacts
	// Expand resolves the ${...} references in Spec's user and configuration.
	Expand func(string) string
	Env    map[string]string // all of it, resolved

	Dir string // the task's folder, which holds local, secrets and tmp
	// OwnDirs are handed to the task's user.
	OwnDirs   []string
	SharedDir string // the folder that the allocation's tasks share
	LogDir    string // for NAME.stdout.N and NAME.stderr.N
	// StateDir exists, belongs to this task's driver and is hidden from the task's user.
	StateDir string

	// Mounts is host volumes, GPU libraries, and the network's resolv.conf and hosts.
	Mounts []Mount
	// NetworkPath is the network namespace to join. Empty: the host's, or in docker the task's own.
	NetworkPath string
	Ports       []Port
	Cores       []uint16 // reserved for it
	Devices     []string // the host's device files that it may open

	// Progress tells the task's users of a slow start.
	Progress func(message string)
}

// Mount shows a file or folder of the host to a task.
type Mount struct {
	Source, Destination string
	ReadOnly            bool
	Propagation         string // as in model.Mount; empty: private
}

// Port is one of the allocation's ports that the task may use.
type Port struct {
	Label   string
	Address string // the node's
	Host    uint16
	To      uint16 // 0: Host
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
	// Exec runs a command to its end, and kills it when ctx ends.
	Exec(context.Context, Exec) (Exit, error)
	// Address returns the IP address that the driver gave the task, or "". It does not wait.
	Address() string
	// Detach lets go of the run and leaves it as it is.
	Detach()
}

// Exec is a further command to run beside a task, with its user, environment and isolation.
type Exec struct {
	Command []string
	Stdin   io.Reader // may be nil
	// With TTY, all output goes to Stdout.
	Stdout, Stderr io.Writer
	TTY            bool
	Resize         <-chan Size // may be nil
}

// Size is that of a terminal.
type Size struct{ Height, Width uint16 }

// Exit is how a run's main process ended.
type Exit struct {
	Code   int // 128 plus Signal, if a signal ended it
	Signal int
	Time   model.Time
	OOM    bool  // the kernel killed it for passing its memory limit
	Err    error // set when the status could not be learned
}

// Success reports whether the task exited with 0.
func (e Exit) Success() bool { return e.Code == 0 && e.Err == nil }

// Usage is what a run holds now, and the CPU time it has had so far.
type Usage struct {
	RSS          uint64 // bytes
	User, System time.Duration
}

// IDRange is the user or group IDs from First to Last, both included.
type IDRange struct{ First, Last uint32 }
