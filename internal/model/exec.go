package model

// ExecDriver runs a program of the host in a container.
const ExecDriver = "exec"

// The modes of an exec task's PID and IPC namespaces.
const (
	ExecModePrivate = "private"
	ExecModeHost    = "host"
)

// Exec is the config block of an exec task.
type Exec struct {
	Command string
	Args    []string `codec:",allownil"`
	WorkDir string   `codec:",omitempty"` // absolute, as the task sees it; empty: /
	PIDMode string   `codec:",omitempty"` // empty: the node's default
	IPCMode string   `codec:",omitempty"`
	// Capabilities are named in lower case and without cap_, or are "all".
	CapAdd  []string `codec:",omitempty"`
	CapDrop []string `codec:",omitempty"`
}

// HostAccess names an option that reaches the host, or is empty.
func (e *Exec) HostAccess() string {
	switch {
	case e.PIDMode == ExecModeHost:
		return "pid_mode"
	case e.IPCMode == ExecModeHost:
		return "ipc_mode"
	case len(e.CapAdd) > 0:
		return "cap_add"
	}
	return ""
}
