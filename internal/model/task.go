package model

import (
	"time"

	"drover/internal/pack"
)

// RawExecDriver runs a task as a plain process of the host.
const RawExecDriver = "raw_exec"

// Task is one process of a group. Its User, Env, Meta and driver configuration
// may hold ${...} references, which the client resolves.
type Task struct {
	Name    string
	Driver  string
	RawExec *RawExec // set when Driver is RawExecDriver
	User    string
	Env     map[string]string
	Meta    map[string]string // the job's, then the group's, then its own

	CPU      int64
	MemoryMB int64

	Restart     Restart
	KillSignal  string // such as SIGTERM; empty: the driver's default
	KillTimeout time.Duration
	Logs        Logs
}

// RawExec is the config block of a raw_exec task.
type RawExec struct {
	Command       string
	Args          []string
	WorkDir       string   // absolute; empty: the task's folder
	DeniedEnvvars []string // patterns, in which * matches any run of characters
	OOMScoreAdj   int
}

// Restart says how a client restarts a task that exited.
type Restart struct {
	Attempts int // in one Interval
	Interval time.Duration
	Delay    time.Duration
	Fail     bool // past Attempts: fail the task, rather than wait out the Interval
}

// Logs bounds each of a task's stdout and stderr.
type Logs struct {
	Disabled  bool
	MaxFiles  int
	MaxFileMB int
}

// TaskPhase is how far a task has come.
type TaskPhase string

// The phases.
const (
	TaskPending TaskPhase = "pending"
	TaskRunning TaskPhase = "running"
	TaskDead    TaskPhase = "dead"
)

// MaxTaskEvents is how many of a task's latest events are kept.
const MaxTaskEvents = 10

// TaskState is what a client has seen of one task.
type TaskState struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	Name        string
	Phase       TaskPhase
	Failed      bool
	Restarts    int
	StartedAt   Time
	FinishedAt  Time
	LastRestart Time
	Events      []TaskEvent
}

// EventType names a task event, in the words that Nomad's tools expect.
type EventType string

// The task events.
const (
	EventReceived      EventType = "Received"
	EventSetup         EventType = "Task Setup"
	EventSetupFailure  EventType = "Setup Failure"
	EventDriverFailure EventType = "Driver Failure"
	EventStarted       EventType = "Started"
	EventTerminated    EventType = "Terminated"
	EventRestarting    EventType = "Restarting"
	EventNotRestarting EventType = "Not Restarting"
	EventRestartSignal EventType = "Restart Signaled"
	EventSignaling     EventType = "Signaling"
	EventKilling       EventType = "Killing"
	EventKilled        EventType = "Killed"
	EventSiblingFailed EventType = "Sibling Task Failed"
)

// TaskEvent is one thing that happened to a task.
type TaskEvent struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	Type      EventType
	Time      Time
	Message   string // for people
	ExitCode  int    // of EventTerminated
	Signal    int    // of EventTerminated
	FailsTask bool
}

// PackedTasks is an allocation's task states, encoded. Servers only store them
// and show them, so they stay one pointer-free block until someone looks.
type PackedTasks []byte

// PackTasks encodes states.
func PackTasks(states []TaskState) PackedTasks { return pack.Append(nil, states) }

// Unpack decodes the states. There are none before a node's first report.
func (p PackedTasks) Unpack() ([]TaskState, error) {
	if len(p) == 0 {
		return nil, nil
	}
	var states []TaskState
	err := pack.Unmarshal(p, &states)
	return states, err
}
