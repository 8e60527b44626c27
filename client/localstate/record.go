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
	Hardware  *model.Hardware `codec:",omitempty"`
	Gang      *model.Gang     `codec:",omitempty"`
	Canary    bool            `codec:",omitempty"`

	Stop      bool // it is to stop, or has
	Ended     bool // the servers hold a final status
	Collected bool // its files are deleted

	Inherited  bool `codec:",omitempty"` // it has what it will get of Previous's disk
	Bequeathed bool `codec:",omitempty"` // its successor has taken its disk
	Dismantled bool `codec:",omitempty"` // its network and secrets are gone

	Address string `codec:",omitempty"` // its own, in its network
	// What it last reported, so that a restart of the agent leaves the catalogue as it is.
	Services []model.Instance `codec:",omitempty"`
	Failing  bool             `codec:",omitempty"`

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
	// Restarting means that the present run is to be replaced. That spends an
	// attempt only if it is Unhealthy.
	Restarting bool
	Unhealthy  bool `codec:",omitempty"`
	// Rerun means that its next start waits its turn in the lifecycle, as its first did.
	Rerun bool `codec:",omitempty"`

	Fetched int `codec:",omitempty"` // how many of its artifacts it has
	// Renewals is when each of its identities that expire is due to be signed again, by name.
	Renewals map[string]model.Time `codec:",omitempty"`
}
