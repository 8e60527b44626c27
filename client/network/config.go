package network

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"

	"drover/internal/model"
)

// Config is the node's part in allocations' networks. Whatever is left zero has a default.
type Config struct {
	PluginDirs []string     // cni_path
	ConfigDir  string       // cni_config_dir
	Bridge     string       // bridge_network_name
	Subnet     netip.Prefix // bridge_network_subnet; IPv4
}

func (c *Config) complete() {
	if len(c.PluginDirs) == 0 {
		c.PluginDirs = []string{"/opt/cni/bin", "/usr/lib/cni"}
	}
	c.ConfigDir = cmp.Or(c.ConfigDir, "/opt/cni/config")
	c.Bridge = cmp.Or(c.Bridge, "drover")
	c.Subnet = cmp.Or(c.Subnet, netip.MustParsePrefix("172.26.64.0/20")).Masked()
}

// Modes returns the modes besides host that the node can offer now, sorted,
// and why it cannot offer each of the others. It runs no program.
func (m *Manager) Modes() (offered []string, whyNot map[string]error) {
	named, whyNot := m.config.namedNetworks()
	for _, mode := range append(slices.Collect(maps.Keys(named)), model.BridgeMode, model.NoneMode) {
		if _, err := m.config.plugins(mode); err != nil {
			whyNot[mode] = err
		} else {
			offered = append(offered, mode)
		}
	}
	slices.Sort(offered)
	return offered, whyNot
}

// plugins returns what sets up a mode, which for none is nothing.
func (c *Config) plugins(mode string) (list *libcni.NetworkConfigList, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the agent does not run as root")
	}
	switch mode {
	case model.NoneMode:
		return nil, nil
	case model.BridgeMode:
		if _, err = exec.LookPath("iptables"); err != nil {
			return nil, errors.New("iptables is not installed")
		}
		if list, err = c.bridgePlugins(); err != nil {
			return nil, err
		}
	default:
		named, _ := c.namedNetworks()
		if list = named[mode]; list == nil {
			return nil, fmt.Errorf("no configuration in %s has that name", c.ConfigDir)
		}
	}
	for _, plugin := range list.Plugins {
		for _, name := range []string{plugin.Network.Type, cmp.Or(plugin.Network.IPAM.Type, plugin.Network.Type)} {
			if _, err := invoke.FindInPath(name, c.PluginDirs); err != nil {
				return nil, fmt.Errorf("%w: install the CNI plugins, or set client.cni_path", err)
			}
		}
	}
	return list, nil
}

// namedNetworks reads ConfigDir, by mode. Of two files with one name, the first
// wins. What cannot be read is returned by its path.
func (c *Config) namedNetworks() (map[string]*libcni.NetworkConfigList, map[string]error) {
	lists, broken := map[string]*libcni.NetworkConfigList{}, map[string]error{}
	files, err := libcni.ConfFiles(c.ConfigDir, []string{".conflist", ".conf", ".json"})
	if err != nil {
		broken[c.ConfigDir] = err
	}
	for _, file := range files {
		if list, err := readNetwork(file); err != nil {
			broken[file] = err
		} else if mode := model.CNIPrefix + list.Name; lists[mode] == nil {
			lists[mode] = list
		}
	}
	return lists, broken
}

func readNetwork(file string) (*libcni.NetworkConfigList, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(file) == ".conflist" {
		return libcni.NetworkConfFromBytes(data)
	}
	// The older kind of file is one plugin, which also names the network.
	plugin, err := libcni.NetworkPluginConfFromBytes(data)
	if err != nil {
		return nil, err
	}
	return libcni.NetworkConfFromBytes(fmt.Appendf(nil, `{"cniVersion": %q, "name": %q, "plugins": [%s]}`,
		plugin.Network.CNIVersion, plugin.Network.Name, data))
}
