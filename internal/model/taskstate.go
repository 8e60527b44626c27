package model

import "drover/internal/pack"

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
	EventReceived       EventType = "Received"
	EventSetup          EventType = "Task Setup"
	EventSetupFailure   EventType = "Setup Failure"
	EventDriverFailure  EventType = "Driver Failure"
	EventStarted        EventType = "Started"
	EventTerminated     EventType = "Terminated"
	EventRestarting     EventType = "Restarting"
	EventNotRestarting  EventType = "Not Restarting"
	EventRestartSignal  EventType = "Restart Signaled"
	EventSignaling      EventType = "Signaling"
	EventKilling        EventType = "Killing"
	EventKilled         EventType = "Killed"
	EventSiblingFailed  EventType = "Sibling Task Failed"
	EventLeaderDead     EventType = "Leader Task Dead"
	EventMainDead       EventType = "Main Tasks Dead"
	EventShutdownDelay  EventType = "Waiting for shutdown delay"
	EventDriver         EventType = "Driver"
	EventDownloading    EventType = "Downloading Artifacts"
	EventDownloadFailed EventType = "Failed Artifact Download"
	EventTemplate       EventType = "Template"
	EventHookMessage    EventType = "Task hook message"
	EventHookFailed     EventType = "Task hook failed"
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
	OOM       bool // of EventTerminated: the task passed its memory limit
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
