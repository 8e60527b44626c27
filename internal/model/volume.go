package model

// HostVolume is a folder that a node offers to jobs.
type HostVolume struct {
	Path     string
	ReadOnly bool
}

// Volume is a group's request for one of its node's host volumes.
type Volume struct {
	Name     string
	Source   string // the node's name for it
	ReadOnly bool
}

// Mount shows one of the group's volumes to a task.
type Mount struct {
	Volume      string
	Destination string // may hold ${...} references
	ReadOnly    bool
	Propagation string // private, host-to-task or bidirectional
}

// Disk says what an allocation inherits from the one that it replaces.
type Disk struct {
	Sticky  bool // it prefers the same node, and there takes over alloc/data and each task's local
	Migrate bool // on another node it fetches them
}
