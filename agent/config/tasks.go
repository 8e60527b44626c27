package config

import (
	"cmp"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"drover/client/artifact"
	"drover/client/fingerprint"
	"drover/client/network"
	"drover/client/template"
	"drover/internal/model"
)

// This file reads what a client offers its tasks, besides drivers.

type hostVolume struct {
	Name     string `hcl:",label"`
	Path     string `hcl:"path"`
	ReadOnly bool   `hcl:"read_only"`
}

func (b *clientBlock) hostVolumes(r *report) (volumes map[string]model.HostVolume) {
	for _, v := range b.HostVolumeBlocks {
		r.require(v.Path != "", "client.host_volume %q needs a path", v.Name)
		put(&volumes, v.Name, model.HostVolume{Path: absolute(v.Path, r), ReadOnly: v.ReadOnly})
	}
	return volumes
}

type hostNetwork struct {
	Name          string       `hcl:",label"`
	CIDR          netip.Prefix `hcl:"cidr"`
	Interface     string       `hcl:"interface"`
	ReservedPorts portRanges   `hcl:"reserved_ports"`
}

func (b *clientBlock) hostNetworks(r *report) (networks map[string]fingerprint.HostNetwork) {
	for _, n := range b.HostNetworkBlocks {
		r.require(n.CIDR.IsValid() || n.Interface != "", "client.host_network %q needs a cidr or an interface", n.Name)
		r.add(checkTemplate("client.host_network."+n.Name+".interface", n.Interface))
		put(&networks, n.Name, fingerprint.HostNetwork{CIDR: n.CIDR, Interface: n.Interface, ReservedPorts: n.ReservedPorts})
	}
	return networks
}

func put[T any](m *map[string]T, key string, value T) {
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[key] = value
}

// localizeOffers checks the volumes, and works out the networks' interfaces.
func (c *Client) localizeOffers(r *report) {
	for name, volume := range c.HostVolumes {
		_, err := os.Stat(volume.Path)
		r.require(err == nil, "client.host_volume %q: %w", name, err)
	}
	for name, n := range c.HostNetworks {
		n.Interface = oneInterface("client.host_network."+name+".interface", n.Interface, r)
		c.HostNetworks[name] = n
	}
}

func oneInterface(key, text string, r *report) string {
	if text == "" {
		return ""
	}
	words, err := expand(key, text)
	r.add(err)
	r.require(len(words) <= 1, "%s gives several interfaces, %q: choose one", key, words)
	return strings.Join(words, "")
}

type cniKeys struct {
	CNIPath      string       `hcl:"cni_path"`
	CNIConfigDir string       `hcl:"cni_config_dir"`
	Bridge       string       `hcl:"bridge_network_name"`
	BridgeSubnet netip.Prefix `hcl:"bridge_network_subnet"`
}

func (k cniKeys) network(r *report) network.Config {
	r.require(len(k.Bridge) <= 15, "client.bridge_network_name is at most 15 bytes, as any interface's is")
	r.require(!k.BridgeSubnet.IsValid() || k.BridgeSubnet.Addr().Is4(), "client.bridge_network_subnet must be IPv4")
	c := network.Config{ConfigDir: absolute(k.CNIConfigDir, r), Bridge: k.Bridge, Subnet: k.BridgeSubnet}
	for _, dir := range filepath.SplitList(k.CNIPath) {
		c.PluginDirs = append(c.PluginDirs, absolute(dir, r))
	}
	return c
}

type artifactBlock struct {
	HTTPTimeout      *time.Duration `hcl:"http_read_timeout"`
	GitTimeout       *time.Duration `hcl:"git_timeout"`
	HTTPMaxSize      *byteSize      `hcl:"http_max_size"`
	UnpackedSize     *byteSize      `hcl:"decompression_size_limit"`
	UnpackedFiles    *uint32        `hcl:"decompression_file_count_limit"`
	DisableIsolation bool           `hcl:"disable_filesystem_isolation"`
	ExtraPaths       []string       `hcl:"filesystem_isolation_extra_paths"`
	Environment      commaList      `hcl:"set_environment_variables"`
}

func (b artifactBlock) resolve(r *report) artifact.Config {
	c := artifact.Config{
		HTTPTimeout: time.Duration(limit(b.HTTPTimeout)), GitTimeout: time.Duration(limit(b.GitTimeout)),
		HTTPMaxSize: limit(b.HTTPMaxSize), UnpackedSize: limit(b.UnpackedSize), UnpackedFiles: int(limit(b.UnpackedFiles)),
		DisableIsolation: b.DisableIsolation, ExtraPaths: b.ExtraPaths, Environment: b.Environment,
	}
	err := c.Validate()
	r.require(err == nil, "client.artifact: %w", err)
	return c
}

// limit turns an absent key into 0, for the default, and 0 into -1, for no limit.
func limit[T ~int64 | ~uint32](key *T) int64 {
	if key == nil {
		return 0
	}
	return cmp.Or(int64(*key), -1)
}

type templateBlock struct {
	Denylist       []string      `hcl:"function_denylist"`
	Blacklist      []string      `hcl:"function_blacklist"`
	Wait           waitBlock     `hcl:"wait"`
	WaitBounds     waitBlock     `hcl:"wait_bounds"`
	BlockQueryWait time.Duration `hcl:"block_query_wait"`
	Retry          retryBlock    `hcl:"nomad_retry"`
}

type waitBlock struct {
	Min time.Duration `hcl:"min"`
	Max time.Duration `hcl:"max"`
}

type retryBlock struct {
	Backoff    time.Duration `hcl:"backoff"`
	MaxBackoff time.Duration `hcl:"max_backoff"`
}

func (b templateBlock) resolve(r *report) template.Config {
	for _, wait := range []waitBlock{b.Wait, b.WaitBounds} {
		r.require(wait.Max == 0 || wait.Min <= wait.Max, "client.template: a wait's min, %s, is above its max", wait.Min)
	}
	return template.Config{
		FunctionDenylist: slices.Concat(b.Denylist, b.Blacklist),
		Wait:             template.Wait(b.Wait), WaitBounds: template.Wait(b.WaitBounds), BlockQueryWait: b.BlockQueryWait,
		RetryBackoff: b.Retry.Backoff, RetryMaxBackoff: b.Retry.MaxBackoff,
	}
}
