package docker

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"drover/drivers"
	"drover/internal/model"
)

// joinsGroup reports whether the container lives in its group's network namespace.
func joinsGroup(task drivers.Task, job *model.Docker) bool {
	return task.NetworkPath != "" && job.NetworkMode == ""
}

func addNetwork(options *client.ContainerCreateOptions, task drivers.Task, job *model.Docker) error {
	config, host := options.Config, options.HostConfig
	ports, err := published(task, job)
	if err != nil {
		return err
	}
	endpoint, err := endpointOf(job)
	if err != nil {
		return err
	}
	if joinsGroup(task, job) { // whose ports are already published
		if job.Hostname != "" || endpoint != nil || len(job.PortMap)+len(job.DNSServers)+len(job.DNSSearch)+len(job.DNSOptions) > 0 {
			return errors.New("the task shares its group's network, so it can have no hostname, address, port_map or DNS of its own: set them in the network block")
		}
		host.NetworkMode = container.NetworkMode("container:" + holderName(task.Alloc))
		return nil
	}

	config.Hostname, host.NetworkMode, host.ExtraHosts = job.Hostname, container.NetworkMode(job.NetworkMode), job.ExtraHosts
	host.DNSSearch, host.DNSOptions = job.DNSSearch, job.DNSOptions
	for _, server := range job.DNSServers {
		address, err := netip.ParseAddr(server)
		if err != nil {
			return fmt.Errorf("config dns_servers: %w", err)
		}
		host.DNS = append(host.DNS, address)
	}
	if endpoint != nil {
		name := cmp.Or(job.NetworkMode, network.NetworkDefault)
		options.NetworkingConfig = &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{name: endpoint}}
	}
	if mode := host.NetworkMode; mode.IsHost() || mode.IsNone() || mode.IsContainer() {
		return nil
	}
	config.ExposedPorts, host.PortBindings = network.PortSet{}, network.PortMap{}
	for _, port := range ports {
		address, _ := netip.ParseAddr(port.Address) // none: all of the host's
		for _, protocol := range []network.IPProtocol{network.TCP, network.UDP} {
			inside, _ := network.PortFrom(cmp.Or(job.PortMap[port.Label], port.To, port.Host), protocol)
			config.ExposedPorts[inside] = struct{}{}
			host.PortBindings[inside] = append(host.PortBindings[inside], network.PortBinding{HostIP: address, HostPort: strconv.Itoa(int(port.Host))})
		}
	}
	return nil
}

// published returns the ports that the configuration names, and those declared the old way, in the task's resources.
func published(task drivers.Task, job *model.Docker) (ports []drivers.Port, err error) {
	labels := slices.AppendSeq(slices.Clone(job.Ports), maps.Keys(job.PortMap))
	for _, port := range task.Job.Groups[0].Ports {
		if port.Task == task.Spec.Name {
			labels = append(labels, port.Label)
		}
	}
	slices.Sort(labels)
	for _, label := range slices.Compact(labels) {
		if i := slices.IndexFunc(task.Ports, func(p drivers.Port) bool { return p.Label == label }); i >= 0 {
			ports = append(ports, task.Ports[i])
		} else if slices.Contains(job.Ports, label) { // real port_maps have leftovers, which Nomad passes over
			return nil, fmt.Errorf("config ports names %q, which is not in the group's network block", label)
		}
	}
	return ports, nil
}

// endpointOf returns nil if the job leaves the container's addresses to dockerd.
func endpointOf(job *model.Docker) (*network.EndpointSettings, error) {
	if job.MACAddress+job.IPv4Address+job.IPv6Address == "" && len(job.NetworkAliases) == 0 {
		return nil, nil
	}
	ipam := &network.EndpointIPAMConfig{}
	endpoint := &network.EndpointSettings{Aliases: job.NetworkAliases, IPAMConfig: ipam}
	if err := cmp.Or(ipam.IPv4Address.UnmarshalText([]byte(job.IPv4Address)), ipam.IPv6Address.UnmarshalText([]byte(job.IPv6Address))); err != nil {
		return nil, fmt.Errorf("config ipv4_address or ipv6_address: %w", err)
	}
	if job.MACAddress != "" {
		mac, err := net.ParseMAC(job.MACAddress)
		if err != nil {
			return nil, fmt.Errorf("config mac_address: %w", err)
		}
		endpoint.MacAddress = network.HardwareAddr(mac)
	}
	return endpoint, nil
}

// givenMounts returns Task.Mounts, made to agree with the job's own names and servers.
func givenMounts(task drivers.Task, job *model.Docker) (mounts []drivers.Mount, err error) {
	for _, m := range task.Mounts {
		switch {
		case m.Destination == "/etc/resolv.conf" && len(job.DNSServers)+len(job.DNSSearch)+len(job.DNSOptions) > 0:
			continue // dockerd writes one
		case m.Destination == "/etc/hosts" && len(job.ExtraHosts) > 0:
			if m.Source, err = extendHosts(m.Source, job.ExtraHosts, task.StateDir); err != nil {
				return nil, err
			}
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}

// extendHosts copies a hosts file into dir, with more entries.
func extendHosts(original string, extra []string, dir string) (path string, err error) {
	text, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	for _, entry := range extra {
		name, address, _ := strings.Cut(entry, ":")
		if _, err := netip.ParseAddr(address); err != nil {
			return "", fmt.Errorf("config extra_hosts entry %q must be NAME:ADDRESS", entry)
		}
		text = fmt.Appendf(text, "%s %s\n", address, name)
	}
	path = filepath.Join(dir, "hosts")
	return path, cmp.Or(os.WriteFile(path, text, 0o644), os.Chmod(path, 0o644))
}
