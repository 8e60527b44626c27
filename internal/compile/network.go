package compile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

const defaultHostNetwork = "default"

func (at place) screenNetworks(networks *[]*api.NetworkResource) {
	const oneAddress = "choose a port's address with host_network"
	for _, n := range blocks(at, networks, "network", maxPorts) {
		screenNetworkOptions(n)
		if at.taskName != nil && hasOptions(n) {
			at.warnf("network mode, hostname, dns and cni are ignored in a task's resources: set them in the group's network")
		}
		ignored(at, &n.MBits, "network mbits", "nodes do not share out bandwidth")
		ignored(at, &n.Device, "network device", oneAddress)
		ignored(at, &n.CIDR, "network cidr", oneAddress)
		ignored(at, &n.IP, "network ip", oneAddress)

		// Whichever list a port came in, its number decides where it belongs.
		ports := slices.Concat(n.ReservedPorts, n.DynamicPorts)
		n.ReservedPorts, n.DynamicPorts = nil, nil
		for _, port := range ports {
			if port.IgnoreCollision {
				at.refusef("port %.64q: ignore_collision is not supported: leave a shared port undeclared", port.Label)
			}
			port.HostNetwork = cmp.Or(port.HostNetwork, defaultHostNetwork)
			if port.Value == 0 {
				n.DynamicPorts = append(n.DynamicPorts, port)
			} else {
				n.ReservedPorts = append(n.ReservedPorts, port)
			}
		}
	}
}

func screenNetworkOptions(n *api.NetworkResource) {
	if d := n.DNS; d != nil {
		present(&d.Servers)
		present(&d.Searches)
		present(&d.Options)
		if d.Servers == nil && d.Searches == nil && d.Options == nil {
			n.DNS = nil
		}
	}
	if n.CNI != nil && !present(&n.CNI.Args) {
		n.CNI = nil
	}
}

// hasOptions reports whether a network block does more than ask for ports.
func hasOptions(n *api.NetworkResource) bool {
	return n.Mode != "" && n.Mode != model.HostMode || n.Hostname != "" || n.DNS != nil || n.CNI != nil
}

func (at place) network(networks []*api.NetworkResource) model.Network {
	if len(networks) == 0 {
		return model.Network{}
	}
	if slices.ContainsFunc(networks[1:], hasOptions) {
		at.refusef("only a group's first network block may set mode, hostname, dns or cni")
	}
	n := networks[0]
	out := model.Network{Mode: n.Mode, Hostname: n.Hostname}
	switch name, isCNI := strings.CutPrefix(n.Mode, model.CNIPrefix); {
	case isCNI:
		at.name("the name in network mode cni/NAME", name, maxNameBytes)
	case n.Mode == "" || n.Mode == model.HostMode:
		out.Mode = ""
	case n.Mode != model.BridgeMode && n.Mode != model.NoneMode:
		at.refusef(`network mode %.64q is not supported: use "host", "bridge", "none" or "cni/NAME"`, n.Mode)
	}
	if n.Hostname != "" {
		if at.name("network hostname", n.Hostname, maxNameBytes); !out.Isolated() {
			at.refusef(`network hostname needs a network of the group's own, such as mode "bridge"`)
		}
	}
	if d := n.DNS; d != nil {
		out.DNS = &model.DNS{Servers: d.Servers, Searches: d.Searches, Options: d.Options}
		for _, entry := range slices.Concat(d.Servers, d.Searches, d.Options) {
			at.name("an entry in network dns", entry, maxNameBytes)
		}
	}
	if n.CNI != nil {
		out.CNIArgs = n.CNI.Args
		at.cniArgs(out)
	}
	return out
}

func (at place) cniArgs(n model.Network) {
	if !strings.HasPrefix(n.Mode, model.CNIPrefix) {
		at.warnf(`network cni is ignored: mode is not "cni/NAME"`)
	}
	for _, key := range slices.Sorted(maps.Keys(n.CNIArgs)) {
		// Plugins get them as one text: KEY=VALUE;KEY=VALUE.
		if key == "" || strings.HasPrefix(key, "NOMAD_") || strings.ContainsAny(key, "=;") || strings.Contains(n.CNIArgs[key], ";") {
			at.refusef("network cni argument %.64q cannot hold a semicolon, nor its name hold = or start with NOMAD_", key)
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
	if p.HostNetwork != defaultHostNetwork {
		at.name("port host_network", p.HostNetwork, maxNameBytes)
		out.HostNetwork = p.HostNetwork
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
		case other.Static == port.Static && port.Static != 0 && other.HostNetwork == port.HostNetwork:
			at.refusef("ports %.64q and %.64q both ask for static port %d", other.Label, port.Label, port.Static)
			return
		}
	}
}
