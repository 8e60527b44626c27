package model

// The network modes. Any other is CNIPrefix and the name of a node's CNI configuration.
const (
	HostMode   = "host"
	BridgeMode = "bridge"
	NoneMode   = "none"
	CNIPrefix  = "cni/"
)

// Network is how a group's tasks reach the network. Its text may hold ${...} references.
type Network struct {
	Mode     string            `codec:",omitempty"` // empty: HostMode
	Hostname string            `codec:",omitempty"`
	DNS      *DNS              `codec:",omitempty"`
	CNIArgs  map[string]string `codec:",omitempty"`
}

// Isolated reports whether the tasks share a network namespace of their own.
func (n Network) Isolated() bool { return n.Mode != "" }

// DNS replaces the host's resolver configuration.
type DNS struct {
	Servers  []string `codec:",allownil"`
	Searches []string `codec:",allownil"`
	Options  []string `codec:",allownil"`
}

// Port asks for a port of the node.
type Port struct {
	Label  string
	Static uint16 // 0: any free port of the node's dynamic range
	To     uint16 // what NOMAD_PORT_<label> holds, if not the node's port
	Task   string // set when declared the old way, in that task's resources
	// HostNetwork names the node's address that it is on. Empty: NodeInfo.Address.
	HostNetwork string `codec:",omitempty"`
}
