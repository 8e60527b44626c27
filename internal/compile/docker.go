package compile

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// dockerRefused is the keys of Nomad's driver that this one lacks, with what to use instead.
var dockerRefused = map[string]string{
	"advertise_ipv6_address": "give the service an address",
	"cgroupns":               "containers get dockerd's default",
	"cpu_cfs_period":         "cpu_hard_limit uses a period of 100 ms",
	"cpuset_cpus":            "use resources cores",
	"isolation":              "it is for Windows",
	"memory_hard_limit":      "use resources memory_max",
	"storage_opt":            "set it in dockerd's configuration",
	"volume_driver":          "use a mount block with volume_options",
}

// docker compiles a task's config block.
func (at place) docker(t *api.Task) *model.Docker {
	c := at.dockerBlock("", t.Config)
	out := &model.Docker{
		Image: c.text("image"), Load: c.text("load"), ForcePull: c.flag("force_pull"), AuthSoftFail: c.flag("auth_soft_fail"),

		Entrypoint: c.texts("entrypoint"), Command: c.text("command"), Args: c.texts("args"), WorkDir: c.text("work_dir"),
		GroupAdd: c.texts("group_add"), Init: c.flag("init"), Interactive: c.flag("interactive"), TTY: c.flag("tty"),
		Labels: c.pairs("labels"),

		NetworkMode: c.text("network_mode"), NetworkAliases: c.texts("network_aliases"), Ports: c.texts("ports"),
		Hostname: c.text("hostname"), MACAddress: c.text("mac_address"),
		IPv4Address: c.text("ipv4_address"), IPv6Address: c.text("ipv6_address"), ExtraHosts: c.texts("extra_hosts"),
		DNSServers: c.texts("dns_servers"), DNSSearch: c.texts("dns_search_domains"), DNSOptions: c.texts("dns_options"),

		Mounts: c.mounts(), ReadOnlyRoot: c.flag("readonly_rootfs"),

		CPUHardLimit: c.flag("cpu_hard_limit"),
		PIDsLimit:    c.number("pids_limit", math.MaxInt32), ShmBytes: c.number("shm_size", math.MaxInt64),
		OOMScoreAdj: int(c.number("oom_score_adj", maxOOMScoreAdj)), Ulimits: c.pairs("ulimit"), Sysctls: c.pairs("sysctl"),

		Privileged: c.flag("privileged"), CapAdd: c.capabilities("cap_add"), CapDrop: c.capabilities("cap_drop"),
		SecurityOpt: c.texts("security_opt"), Runtime: c.text("runtime"),
		PIDMode: c.text("pid_mode"), IPCMode: c.text("ipc_mode"), UTSMode: c.text("uts_mode"), UsernsMode: c.text("userns_mode"),
	}
	if out.Image == "" {
		at.refusef("config image is missing")
	}
	if text := c.text("image_pull_timeout"); text != "" {
		var err error
		if out.PullTimeout, err = time.ParseDuration(text); err != nil || out.PullTimeout <= 0 {
			at.refusef("config image_pull_timeout must be a duration such as \"10m\", not %.64q", text)
		}
	}
	for b := range c.blocks("auth") {
		out.Auth = &model.DockerAuth{Username: b.text("username"), Password: b.text("password"), Server: b.text("server_address")}
		if b.text("email") != "" {
			at.warnf("config auth email is ignored: registries do not ask for it")
		}
	}
	for b := range c.blocks("logging") {
		out.LogDriver, out.LogOptions = cmp.Or(b.text("type"), b.text("driver")), b.pairs("config")
	}
	for b := range c.blocks("healthchecks") {
		out.NoHealth = b.flag("disable")
	}
	for b := range c.blocks("devices") {
		out.Devices = append(out.Devices, model.DockerDevice{
			HostPath: b.required("host_path"), ContainerPath: b.text("container_path"), Permissions: b.text("cgroup_permissions"),
		})
	}
	out.PortMap = c.portMap()
	if c.take("container_exists_attempts") != nil {
		at.warnf("config container_exists_attempts is ignored: a container that is in the way is removed")
	}
	c.refuseRest()
	return out
}

func (c dockerBlock) portMap() (ports map[string]uint16) {
	for b := range c.blocks("port_map") {
		for _, label := range b.keys() {
			if ports == nil {
				ports = map[string]uint16{}
			}
			ports[label] = uint16(b.number(label, math.MaxUint16))
		}
	}
	return ports
}

func (c dockerBlock) capabilities(key string) []string {
	names := c.texts(key)
	for i, name := range names {
		if !strings.Contains(name, "${") {
			names[i] = strings.TrimPrefix(strings.ToLower(name), "cap_")
		}
	}
	return names
}

func (c dockerBlock) mounts() (mounts []model.DockerMount) {
	for _, volume := range c.texts("volumes") {
		mounts = append(mounts, c.at.dockerVolume(volume))
	}
	for _, key := range []string{"mount", "mounts"} {
		for b := range c.blocks(key) {
			mounts = append(mounts, b.mount())
		}
	}
	for _, target := range c.texts("tmpfs") {
		if strings.Contains(target, ":") {
			c.at.refusef("config tmpfs takes paths alone: for options use a mount block with tmpfs_options")
		}
		mounts = append(mounts, model.DockerMount{Type: model.DockerTmpfs, Target: target})
	}
	return mounts
}

// dockerVolume reads SOURCE:TARGET[:OPTIONS].
func (at place) dockerVolume(text string) model.DockerMount {
	source, rest, _ := strings.Cut(text, ":")
	target, options, _ := strings.Cut(rest, ":")
	if source == "" || target == "" {
		at.refusef("config volumes entry %.64q must be SOURCE:TARGET or SOURCE:TARGET:OPTIONS", text)
	}
	m := model.DockerMount{Type: model.DockerBind, Source: source, Target: target, Create: true}
	for option := range strings.SplitSeq(options, ",") {
		switch option {
		case "", "rw", "cached", "delegated", "consistent": // the last three mean nothing on Linux
		case "ro":
			m.ReadOnly = true
		case "z", "Z":
			m.Relabel = option
		case "private", "rprivate", "shared", "rshared", "slave", "rslave":
			m.Propagation = option
		default:
			at.refusef("config volumes entry %.64q has the unknown option %.64q", text, option)
		}
	}
	return m
}

func (c dockerBlock) mount() model.DockerMount {
	m := model.DockerMount{
		Type:   oneOf(c.at, "config "+c.path+"type", cmp.Or(c.text("type"), model.DockerVolume), model.DockerBind, model.DockerVolume, model.DockerTmpfs),
		Target: c.required("target"), ReadOnly: c.flag("readonly"),
	}
	switch m.Type {
	case model.DockerBind:
		m.Source = c.required("source")
		for b := range c.blocks("bind_options") {
			m.Propagation = oneOf(c.at, "config "+b.path+"propagation", b.text("propagation"), "", "private", "rprivate", "shared", "rshared", "slave", "rslave")
		}
	case model.DockerVolume:
		m.Source = c.text("source")
		for b := range c.blocks("volume_options") {
			m.NoCopy, m.Labels = b.flag("no_copy"), b.pairs("labels")
			for driver := range b.blocks("driver_config") {
				m.Driver, m.DriverOptions = driver.text("name"), driver.pairs("options")
			}
		}
	case model.DockerTmpfs:
		for b := range c.blocks("tmpfs_options") {
			m.SizeBytes, m.Mode = b.number("size", math.MaxInt64), uint32(b.number("mode", 0o7777))
		}
	}
	return m
}
