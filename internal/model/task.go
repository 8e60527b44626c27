package model

import "time"

// RawExecDriver runs a task as a plain process of the host.
const RawExecDriver = "raw_exec"

// Task is one process of a group. Its User, Env, Meta and driver configuration
// may hold ${...} references, which the client resolves.
type Task struct {
	Name    string
	Driver  string
	RawExec *RawExec          `codec:",omitempty"` // set when Driver is RawExecDriver
	Exec    *Exec             `codec:",omitempty"`
	Docker  *Docker           `codec:",omitempty"`
	User    string            `codec:",omitempty"`
	Env     map[string]string `codec:",omitempty"`
	Meta    map[string]string `codec:",omitempty"` // the job's, then the group's, then its own

	CPU         int64
	MemoryMB    int64
	MemoryMaxMB int64           `codec:",omitempty"` // the limit, if it is above MemoryMB
	Cores       int             `codec:",omitempty"` // reserved, in place of CPU
	Devices     []DeviceRequest `codec:",omitempty"`

	Hook    Hook `codec:",omitempty"`
	Sidecar bool `codec:",omitempty"` // with a Hook: it runs for as long as the main tasks do
	Leader  bool `codec:",omitempty"` // when it ends, the others are stopped
	// ShutdownDelay is the wait between leaving the catalogue and being signalled.
	ShutdownDelay time.Duration `codec:",omitempty"`

	Mounts      []Mount    `codec:",omitempty"`
	Artifacts   []Artifact `codec:",omitempty"`
	Templates   []Template `codec:",omitempty"`
	Identities  []Identity `codec:",omitempty"`
	PayloadFile string     `codec:",omitempty"` // where a dispatch's payload goes, within local/
	Actions     []Action   `codec:",omitempty"`

	Restart     Restart
	KillSignal  string `codec:",omitempty"` // such as SIGTERM; empty: the driver's default
	KillTimeout time.Duration
	Logs        Logs
}

// Hook is when a task runs in relation to its group's main tasks, which have none.
type Hook string

// The hooks.
const (
	Prestart  Hook = "prestart"
	Poststart Hook = "poststart"
	Poststop  Hook = "poststop"
)

// Action is a command that users may run in a task by name.
type Action struct {
	Name    string
	Command string
	Args    []string `codec:",allownil"`
}

// RawExec is the config block of a raw_exec task.
type RawExec struct {
	Command       string
	Args          []string `codec:",allownil"`
	WorkDir       string   `codec:",omitempty"` // absolute; empty: the task's folder
	DeniedEnvvars []string `codec:",omitempty"` // patterns, in which * matches any run of characters
	OOMScoreAdj   int      `codec:",omitempty"`
}

// Restart says how a client restarts a task that exited.
type Restart struct {
	Attempts        int // in one Interval
	Interval        time.Duration
	Delay           time.Duration
	Fail            bool // past Attempts: fail the task, rather than wait out the Interval
	RenderTemplates bool `codec:",omitempty"` // afresh, at each restart
}

// Logs bounds each of a task's stdout and stderr.
type Logs struct {
	Disabled  bool
	MaxFiles  int
	MaxFileMB int
}
