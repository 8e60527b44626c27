package localstate

import (
	"drover/client/restart"
	"drover/internal/model"
)

// Alloc is what a client remembers of an allocation.
type Alloc struct {
	ID        model.ID
	Namespace string
	Job       *model.Job // with its group alone
	Index     int
	Ports     []uint16
	Previous  model.ID

	Stop      bool // it is to stop, or has
	Ended     bool // the servers hold a final status
	Collected bool // its files are deleted

	Tasks []Task
}

// Group returns the allocation's group.
func (a *Alloc) Group() *model.Group { return a.Job.Groups[0] }

// Task is what a client remembers of a task.
type Task struct {
	// State.StartedAt is that of the latest run that State takes into account.
	State     model.TaskState
	Window    restart.Window
	RestartAt model.Time // it may not start before
	// Restarting means that a user asked for the present run to be replaced.
	Restarting bool
}
