package model

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// DockerDriver runs an image.
const DockerDriver = "docker"

// Docker is the config block of a docker task. Its strings may hold ${...} references.
type Docker struct {
	Image        string
	Load         string        `codec:",omitempty"` // an archive in local/ that holds Image
	ForcePull    bool          `codec:",omitempty"`
	PullTimeout  time.Duration `codec:",omitempty"` // 0: the client's
	Auth         *DockerAuth   `codec:",omitempty"`
	AuthSoftFail bool          `codec:",omitempty"` // pull anonymously if the client's credentials cannot be had

	Entrypoint  []string          `codec:",omitempty"`
	Command     string            `codec:",omitempty"`
	Args        []string          `codec:",omitempty"`
	WorkDir     string            `codec:",omitempty"`
	GroupAdd    []string          `codec:",omitempty"`
	Init        bool              `codec:",omitempty"`
	Interactive bool              `codec:",omitempty"`
	TTY         bool              `codec:",omitempty"`
	NoHealth    bool              `codec:",omitempty"` // do not run the image's HEALTHCHECK
	Labels      map[string]string `codec:",omitempty"`
	LogDriver   string            `codec:",omitempty"`
	LogOptions  map[string]string `codec:",omitempty"`

	NetworkMode    string            `codec:",omitempty"`
	NetworkAliases []string          `codec:",omitempty"`
	Ports          []string          `codec:",omitempty"` // the labels to publish
	PortMap        map[string]uint16 `codec:",omitempty"` // by label, the container's port
	Hostname       string            `codec:",omitempty"`
	MACAddress     string            `codec:",omitempty"`
	IPv4Address    string            `codec:",omitempty"`
	IPv6Address    string            `codec:",omitempty"`
	DNSServers     []string          `codec:",omitempty"`
	DNSSearch      []string          `codec:",omitempty"`
	DNSOptions     []string          `codec:",omitempty"`
	ExtraHosts     []string          `codec:",omitempty"` // each NAME:ADDRESS

	Mounts       []DockerMount `codec:",omitempty"`
	ReadOnlyRoot bool          `codec:",omitempty"`

	CPUHardLimit bool              `codec:",omitempty"`
	PIDsLimit    int64             `codec:",omitempty"`
	ShmBytes     int64             `codec:",omitempty"`
	OOMScoreAdj  int               `codec:",omitempty"`
	Ulimits      map[string]string `codec:",omitempty"` // each SOFT or SOFT:HARD
	Sysctls      map[string]string `codec:",omitempty"`

	Privileged  bool           `codec:",omitempty"`
	CapAdd      []string       `codec:",omitempty"` // in lower case, without cap_
	CapDrop     []string       `codec:",omitempty"`
	Devices     []DockerDevice `codec:",omitempty"`
	SecurityOpt []string       `codec:",omitempty"`
	Runtime     string         `codec:",omitempty"`
	PIDMode     string         `codec:",omitempty"`
	IPCMode     string         `codec:",omitempty"`
	UTSMode     string         `codec:",omitempty"`
	UsernsMode  string         `codec:",omitempty"`
}

// DockerAuth is a job's login to a registry.
type DockerAuth struct{ Username, Password, Server string }

// DockerDevice is a device file of the host, shown to a container.
type DockerDevice struct{ HostPath, ContainerPath, Permissions string }

// The types of DockerMount.
const (
	DockerBind   = "bind"
	DockerVolume = "volume"
	DockerTmpfs  = "tmpfs"
)

// DockerMount is an entry of volumes, mount, mounts or tmpfs.
type DockerMount struct {
	Type     string
	Source   string `codec:",omitempty"` // a bind's relative path starts in the task's folder
	Target   string
	ReadOnly bool `codec:",omitempty"`

	Create      bool   `codec:",omitempty"` // bind: make Source, as a folder, if it is missing
	Propagation string `codec:",omitempty"` // bind
	Relabel     string `codec:",omitempty"` // bind: z or Z, for SELinux

	NoCopy        bool              `codec:",omitempty"` // volume
	Labels        map[string]string `codec:",omitempty"`
	Driver        string            `codec:",omitempty"`
	DriverOptions map[string]string `codec:",omitempty"`

	SizeBytes int64  `codec:",omitempty"` // tmpfs
	Mode      uint32 `codec:",omitempty"`
}

// DockerCapabilities are those that a container has by default: Docker's, less net_raw.
var DockerCapabilities = []string{
	"audit_write", "chown", "dac_override", "fowner", "fsetid", "kill", "mknod",
	"net_bind_service", "setfcap", "setgid", "setpcap", "setuid", "sys_chroot",
}

// ReachesHost reports whether the mount may show what lies outside the task's
// folder and the allocation's shared one. Where it says no, the driver holds the
// mount to that, whatever its references and symbolic links turn out to be.
func (m DockerMount) ReachesHost() bool {
	switch m.Type {
	case DockerTmpfs:
		return false
	case DockerVolume:
		return m.Source != "" || m.Driver != "" || len(m.DriverOptions) > 0
	}
	source := path.Clean(m.Source) + "/"
	leaves := strings.HasPrefix(source, "../") && !strings.HasPrefix(source, "../alloc/")
	return leaves || path.IsAbs(source) || strings.HasPrefix(source, "${") ||
		!slices.Contains([]string{"", "private", "rprivate"}, m.Propagation)
}

// Privilege names an option that lowers the container's walls, or is empty.
// Values are held against the harmless ones, so a reference counts as harmful.
func (d *Docker) Privilege() string {
	switch {
	case d.Privileged:
		return "privileged"
	case len(d.Devices) > 0:
		return "devices"
	case d.PIDMode != "":
		return "pid_mode"
	case !slices.Contains([]string{"", "none", "private", "shareable"}, d.IPCMode):
		return "ipc_mode"
	case d.UTSMode != "":
		return "uts_mode"
	case d.UsernsMode != "":
		return "userns_mode"
	case !allAmong(d.SecurityOpt, "no-new-privileges", "no-new-privileges:true", "no-new-privileges=true"):
		return "security_opt"
	}
	return ""
}

// HostAccess names an option that reaches the host, or is empty.
func (d *Docker) HostAccess() string {
	switch {
	case slices.ContainsFunc(d.Mounts, DockerMount.ReachesHost):
		return "a named volume or a mount from outside the allocation"
	case !slices.Contains([]string{"", "default", "bridge", "none"}, d.NetworkMode):
		return "network_mode"
	case d.MACAddress != "": // it may be that of another tenant's container
		return "mac_address"
	case !allAmong(d.CapAdd, DockerCapabilities...):
		return "cap_add"
	case d.Runtime != "" && d.Runtime != "runc":
		return "runtime"
	case slices.ContainsFunc(slices.Collect(maps.Keys(d.Ulimits)), func(name string) bool { return name == "rtprio" || strings.Contains(name, "${") }):
		return "ulimit rtprio" // a real-time thread is held to no share of the CPU
	case d.Load != "": // an archive may take the name of anyone's image
		return "load"
	case d.LogDriver != "" && d.LogDriver != "json-file" && d.LogDriver != "local" && d.LogDriver != "none":
		return "logging" // the others have dockerd dial an address of the job's choosing
	}
	return d.Privilege()
}

func allAmong(values []string, allowed ...string) bool {
	return !slices.ContainsFunc(values, func(v string) bool { return !slices.Contains(allowed, v) })
}
