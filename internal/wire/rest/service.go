package rest

// Registration is an instance of a service. It repeats the fields of Nomad's type
// rather than embed it, so that a filter finds them.
type Registration struct {
	ID          string
	ServiceName string
	Namespace   string
	NodeID      string
	Datacenter  string
	JobID       string
	AllocID     string
	Tags        []string
	Address     string
	Port        int
	CreateIndex uint64
	ModifyIndex uint64

	NodeName    string
	NodeAddress string
	Meta        map[string]string
	Passing     bool // all its checks pass
}
