package fingerprint

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"drover/internal/model"
)

// HostNetwork picks one of the machine's addresses. A field that is zero matches any.
type HostNetwork struct {
	CIDR          netip.Prefix
	Interface     string
	ReservedPorts []model.PortRange
}

func network(node *model.NodeInfo, options Options) (err error) {
	if name := options.NetworkInterface; name != "" {
		if node.Address, err = addressOf(name, netip.Prefix{}); err != nil {
			return fmt.Errorf("client.network_interface %q: %w", name, err)
		}
	} else {
		v4, _ := os.ReadFile("/proc/net/route") // either is missing where its protocol is off
		v6, _ := os.ReadFile("/proc/net/ipv6_route")
		address, _ := addressOf(cmp.Or(ipv4Routes.defaultInterface(v4), ipv6Routes.defaultInterface(v6), "lo"), netip.Prefix{})
		node.Address = cmp.Or(address, "127.0.0.1")
	}
	node.Attributes["unique.network.ip-address"] = node.Address
	return nil
}

// hostNetworks leaves out those that the machine is not on, so that one file can configure unlike machines.
func hostNetworks(node *model.NodeInfo, options Options) error {
	node.HostNetworks = map[string]string{}
	for name, network := range options.HostNetworks {
		if address, err := addressOf(network.Interface, network.CIDR); err == nil {
			node.HostNetworks[name] = address
		}
	}
	return nil
}

func addressesOf(name string) ([]net.Addr, error) {
	if name == "" {
		return net.InterfaceAddrs()
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return nil, err
	}
	return device.Addrs()
}

// addressOf picks an address of the named interface, or of any, that is within a
// prefix, if that is set. It prefers IPv4, and passes over link-local addresses.
func addressOf(name string, within netip.Prefix) (string, error) {
	addresses, err := addressesOf(name)
	if err != nil {
		return "", err
	}
	var v6 string
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		switch ip := prefix.Addr(); {
		case err != nil || ip.IsLinkLocalUnicast() || within.IsValid() && !within.Contains(ip):
		case ip.Is4():
			return ip.String(), nil
		default:
			v6 = cmp.Or(v6, ip.String())
		}
	}
	if v6 == "" {
		return "", fmt.Errorf("interface %s has no address", name)
	}
	return v6, nil
}

// routeTable says which columns of a table in /proc/net hold what.
type routeTable struct{ device, mask, metric, metricBase int }

var (
	ipv4Routes = routeTable{device: 0, mask: 7, metric: 6, metricBase: 10}
	ipv6Routes = routeTable{device: 9, mask: 1, metric: 5, metricBase: 16}
)

// defaultInterface returns the interface of the cheapest default route, if any.
func (t routeTable) defaultInterface(table []byte) (name string) {
	var cheapest uint64
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 10 || strings.Trim(fields[t.mask], "0") != "" || fields[t.device] == "lo" {
			continue
		}
		if metric, _ := strconv.ParseUint(fields[t.metric], t.metricBase, 64); name == "" || metric < cheapest {
			name, cheapest = fields[t.device], metric
		}
	}
	return name
}
