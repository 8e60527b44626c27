package scheduler

import (
	"slices"

	"drover/internal/model"
	"drover/internal/pack"
)

//go:generate go tool msgp -io=false -tests=false -unexported
//msgp:pointer
//msgp:unmarshal ignore regex:.*
//msgp:tuple needs demands

// needs is what a node must offer a group.
type needs struct {
	Drivers      []string
	Volumes      []model.Volume
	HostNetworks []string
	NetworkMode  string
}

func needsOf(group *model.Group) needs {
	n := needs{Volumes: group.Volumes, NetworkMode: group.Network.Mode}
	for _, t := range group.Tasks {
		if !slices.Contains(n.Drivers, t.Driver) {
			n.Drivers = append(n.Drivers, t.Driver)
		}
	}
	for _, port := range group.Ports {
		if port.HostNetwork != "" && !slices.Contains(n.HostNetworks, port.HostNetwork) {
			n.HostNetworks = append(n.HostNetworks, port.HostNetwork)
		}
	}
	return n
}

// unmet returns one that a node does not offer, or "".
func (n *needs) unmet(node *model.NodeInfo) string {
	for _, driver := range n.Drivers {
		if !node.Drivers[driver].Healthy {
			return "missing driver " + driver
		}
	}
	for _, volume := range n.Volumes {
		if offered, has := node.HostVolumes[volume.Source]; !has {
			return "missing host volume " + volume.Source
		} else if offered.ReadOnly && !volume.ReadOnly {
			return "host volume " + volume.Source + " is read-only"
		}
	}
	for _, name := range n.HostNetworks {
		if node.HostNetworks[name] == "" {
			return "missing host network " + name
		}
	}
	if n.NetworkMode != "" && !slices.Contains(node.NetworkModes, n.NetworkMode) {
		return "missing network mode " + n.NetworkMode
	}
	return ""
}

// demands is all that a group's rules are compiled from.
type demands struct {
	Pool        model.PoolID
	Datacenters []string
	Needs       needs
	Devices     []model.DeviceRequest
	Constraints []model.Constraint
	Affinities  []model.Affinity
}

// rulesKey is equal for groups whose rules are.
func rulesKey(job *model.Job, group *model.Group) string {
	return string(pack.AppendGenerated(nil, &demands{job.Pool, job.Datacenters, needsOf(group), devicesOf(group), group.Constraints, group.Affinities}))
}
