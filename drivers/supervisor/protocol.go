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
package supervisor

import (
	"syscall"
	"time"

	"drover/drivers/logrotate"
)

// Name is the supervisor's argv[0].
const Name = "drover-supervisor"

// Version is that of the protocol and of ExitFile.
const Version = 1

// The files in Spec.StateDir.
const (
	SocketFile = "control"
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

	LogDir    string // empty: output is discarded
	LogName   string
	LogLimits logrotate.Limits
}

// Status is how the run stands.
type Status struct {
	Version    int
	Error      string `json:",omitempty"` // why it did not start
	Supervisor int    // process IDs
	Main       int
	StartedAt  int64 // nanoseconds since 1970
	Exit       *Exit `json:",omitempty"`
}

// Exit is how the main process ended.
type Exit struct {
	Code   int
	Signal int
	Time   int64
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
