package compile

import (
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

const defaultHostNetwork = "default"

func (at place) screenNetworks(networks *[]*api.NetworkResource) {
	const hostMode = "tasks share the host's network"
	const oneAddress = "ports are on the node's address"
	for _, n := range blocks(at, networks, "network", maxPorts) {
		if n.Mode != "" && n.Mode != "host" {
			at.refusef(`network mode %.64q is not supported: use "host"`, n.Mode)
		}
		unsupported(at, &n.CNI, "network cni", hostMode)
		unsupported(at, &n.DNS, "network dns", hostMode+" and its resolver")
		unsupported(at, &n.Hostname, "network hostname", hostMode+" and its name")
		ignored(at, &n.MBits, "network mbits", "nodes do not share out bandwidth")
		ignored(at, &n.Device, "network device", oneAddress)
		ignored(at, &n.CIDR, "network cidr", oneAddress)
		ignored(at, &n.IP, "network ip", oneAddress)

		// Whichever list a port came in, its number decides where it belongs.
		ports := slices.Concat(n.ReservedPorts, n.DynamicPorts)
		n.ReservedPorts, n.DynamicPorts = nil, nil
		for _, port := range ports {
			if port.HostNetwork != "" && port.HostNetwork != defaultHostNetwork {
				at.refusef("port %.64q: host_network is not supported: %s", port.Label, oneAddress)
			}
			if port.IgnoreCollision {
				at.refusef("port %.64q: ignore_collision is not supported: leave a shared port undeclared", port.Label)
			}
			port.HostNetwork = defaultHostNetwork
			if port.Value == 0 {
				n.DynamicPorts = append(n.DynamicPorts, port)
			} else {
				n.ReservedPorts = append(n.ReservedPorts, port)
			}
		}
	}
}

// ports adds to g the ports that it, or one of its tasks, declares.
func (at place) ports(g *model.Group, networks []*api.NetworkResource) {
	for _, n := range networks {
		for _, p := range slices.Concat(n.ReservedPorts, n.DynamicPorts) {
			if len(g.Ports) == maxPorts {
				at.refusef("the group has more than %d ports", maxPorts)
				return
			}
			port := at.port(p)
			at.refuseClash(g.Ports, port)
			g.Ports = append(g.Ports, port)
		}
	}
}

func (at place) port(p api.Port) model.Port {
	at.name("port label", p.Label, maxNameBytes)
	if strings.Contains(p.Label, "=") {
		at.refusef("port label %.64q cannot hold =, since it names variables", p.Label)
	}
	out := model.Port{Label: p.Label}
	if p.Value != 0 && within(at, "port static", p.Value, 1, math.MaxUint16) {
		out.Static = uint16(p.Value)
	}
	// To is -1 to say "the same as the host's port".
	if within(at, "port to", p.To, -1, math.MaxUint16) {
		out.To = uint16(max(p.To, 0))
	}
	if at.taskName != nil {
		out.Task = *at.taskName
	}
	return out
}

// refuseClash checks a port against those before it, among which the group's
// own come first. Two tasks may use one label, each for a port of its own.
func (at place) refuseClash(earlier []model.Port, port model.Port) {
	for _, other := range earlier {
		switch {
		case other.Label == port.Label && (other.Task == "" || other.Task == port.Task):
			at.refusef("port label %.64q is used twice", port.Label)
			return
		case other.Static == port.Static && port.Static != 0:
			at.refusef("ports %.64q and %.64q both ask for static port %d", other.Label, port.Label, port.Static)
			return
		}
	}
}
