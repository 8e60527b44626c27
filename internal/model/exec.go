package model

// ExecDriver runs a program of the host in a container.
const ExecDriver = "exec"

// Exec is the config block of an exec task.
type Exec struct {
	Command string
	Args    []string
}

// HostAccess names an option that reaches the host, or is empty.
func (e *Exec) HostAccess() string { return "" }
