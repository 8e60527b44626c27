// Package supervisor is the small process that stands between the agent and one
// run of a task, so that the task outlives the agent. It is a child subreaper:
// whatever the task forks stays below it, without root or cgroups. It writes and
// rotates the logs, and records the exit status.
//
// It is the agent's own binary, started under the name Name and entered from
// this package's init. Go initialises packages in the order of their paths as
// their imports allow, so importing anything that sorts late (net, os/exec,
// os/signal, path/filepath, any module) would run most of the agent's
// initialisers in every supervisor. Hence the plain system calls.
//
// It speaks JSON, on descriptor 3 with the agent that started it and on the socket
// SocketFile with later ones. The first agent sends a Spec. Each is sent a Status
// at once and again at the exit, and may send Commands. A supervisor may be older
// than the agent, so fields may be added but never renamed.
//
// On the socket ExecFile an agent sends one byte with three descriptors, then an
// Exec. It is sent a Status at the command's start and at its exit, and kills the
// command by hanging up.
//
// A process in a container is started by a launcher, which is the same binary
// again, under the name LauncherName. On descriptor 3 it reads a Launch, answers
// with Launched, and exits when the supervisor hangs up, leaving that the process.
package supervisor

import (
	"encoding/json"
	"syscall"
	"time"

	"drover/drivers/logrotate"
)

// The argv[0] of the supervisor and of its launchers.
const (
	Name         = "drover-supervisor"
	LauncherName = "drover-launcher"
)

// Version is that of the protocol and of ExitFile.
const Version = 1

// The files in Spec.StateDir.
const (
	SocketFile = "control"
	ExecFile   = "exec"
	ExitFile   = "exit.json" // the last Status, written once every process is gone
)

// Spec says what to run.
type Spec struct {
	StateDir    string
	Path        string
	Args        []string // from argv[0]
	Env         []string
	Dir         string
	User        *syscall.Credential // nil: the agent's
	OOMScoreAdj int
	OwnCores    bool // only to be repeated in Status
	// Container describes one to the launcher, which then finds Args[0] in place of Path.
	Container json.RawMessage `json:",omitempty"`

	LogDir    string // empty: output is discarded
	LogName   string
	LogLimits logrotate.Limits
}

// Status is how the run stands.
type Status struct {
	Version    int
	Error      string `json:",omitempty"` // why it did not start
	Supervisor int    // process IDs
	Main       int    // 0 in a PID namespace
	OwnCores   bool   `json:",omitempty"`
	Contained  bool   `json:",omitempty"`
	StartedAt  int64  // nanoseconds since 1970
	Exit       *Exit  `json:",omitempty"`
}

// Exit is how the main process ended.
type Exit struct {
	Code   int
	Signal int
	Time   int64
	OOM    bool `json:",omitempty"`
}

// Exec is a further command, with the task's user, environment and folder.
type Exec struct {
	Args []string
	// TTY makes the first descriptor the controlling terminal. In a container
	// it is a socket instead, on which a new terminal's master is sent.
	TTY bool
}

// Launch asks for a process in Spec.Container.
type Launch struct {
	Spec Spec
	Exec *Exec // nil: make the container, and start its main process
	// OwnPIDs says that the supervisor heads a PID namespace, and that the
	// launcher has a mount namespace in which to mount a /proc to match.
	OwnPIDs bool
}

// Launched is the launcher's answer.
type Launched struct {
	Error   string
	PID     int
	Cgroups []string // folders to remove at the end
	OOMFile string   // has the line "oom_kill COUNT"
	// Gate is a FIFO: the main process runs its program once that has a reader.
	Gate string

	launcher int
}

// Command has one field set.
type Command struct {
	Signal    syscall.Signal    `json:",omitempty"` // for the main process
	Stop      *Stop             `json:",omitempty"`
	LogLimits *logrotate.Limits `json:",omitempty"`
}

// Stop signals every process, and kills those that are left after Timeout. A
// second one sends no second signal, and can only bring the end forward.
type Stop struct {
	Signal  syscall.Signal
	Timeout time.Duration
}
