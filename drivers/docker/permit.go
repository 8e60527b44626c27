package docker

import (
	"fmt"
	"slices"
	"strings"

	"drover/internal/model"
)

// expand returns a job's configuration with its references resolved, but for those
// in the sources of mounts, whose text as written says where they may lead.
func expand(written *model.Docker, resolve func(string) string) *model.Docker {
	job := *written
	each := func(texts ...*string) {
		for _, text := range texts {
			*text = resolve(*text)
		}
	}
	pairs := func(m map[string]string) map[string]string {
		resolved := make(map[string]string, len(m))
		for key, value := range m {
			resolved[resolve(key)] = resolve(value)
		}
		return resolved
	}
	each(&job.Image, &job.Load, &job.Command, &job.WorkDir, &job.LogDriver, &job.NetworkMode, &job.Hostname, &job.MACAddress,
		&job.IPv4Address, &job.IPv6Address, &job.Runtime, &job.PIDMode, &job.IPCMode, &job.UTSMode, &job.UsernsMode)
	for _, list := range []*[]string{
		&job.Entrypoint, &job.Args, &job.GroupAdd, &job.NetworkAliases, &job.Ports, &job.DNSServers, &job.DNSSearch,
		&job.DNSOptions, &job.ExtraHosts, &job.CapAdd, &job.CapDrop, &job.SecurityOpt,
	} {
		*list = slices.Clone(*list)
		for i := range *list {
			each(&(*list)[i])
		}
	}
	job.Labels, job.LogOptions, job.Ulimits, job.Sysctls = pairs(job.Labels), pairs(job.LogOptions), pairs(job.Ulimits), pairs(job.Sysctls)
	if job.Auth != nil {
		job.Auth = new(*job.Auth)
		each(&job.Auth.Username, &job.Auth.Password, &job.Auth.Server)
	}
	job.Devices, job.Mounts = slices.Clone(job.Devices), slices.Clone(job.Mounts)
	for i := range job.Devices {
		each(&job.Devices[i].HostPath, &job.Devices[i].ContainerPath, &job.Devices[i].Permissions)
	}
	for i := range job.Mounts {
		m := &job.Mounts[i]
		each(&m.Target, &m.Driver)
		m.Labels, m.DriverOptions = pairs(m.Labels), pairs(m.DriverOptions)
	}
	for _, names := range [][]string{job.CapAdd, job.CapDrop} {
		for i, name := range names {
			names[i] = strings.TrimPrefix(strings.ToLower(name), "cap_")
		}
	}
	return &job
}

// permit refuses what the client's configuration does not allow.
func (c *Config) permit(job *model.Docker) error {
	refuse := func(what, key string) error {
		return fmt.Errorf(`this node does not allow %s: see %s in its plugin "docker" block`, what, key)
	}
	if option := job.Privilege(); option != "" && !c.AllowPrivileged {
		return refuse("config "+option, "allow_privileged")
	}
	if i := slices.IndexFunc(job.Mounts, model.DockerMount.ReachesHost); i >= 0 && !c.AllowVolumes {
		return refuse(fmt.Sprintf("the mount at %q, which reaches beyond the allocation", job.Mounts[i].Target), "volumes.enabled")
	}
	for _, name := range job.CapAdd {
		if !c.allowsCap(name) {
			return refuse(fmt.Sprintf("the capability %q", name), "allow_caps")
		}
	}
	if job.Runtime != "" && !slices.Contains(c.AllowRuntimes, job.Runtime) {
		return refuse(fmt.Sprintf("the runtime %q", job.Runtime), "allow_runtimes")
	}
	return nil
}

func (c *Config) allowsCap(name string) bool {
	return slices.Contains(c.AllowCaps, name) || slices.Contains(c.AllowCaps, "all")
}

// capabilities returns the lists for dockerd. They leave nothing to its defaults.
func (c *Config) capabilities(job *model.Docker) (add, drop []string) {
	if slices.Contains(job.CapAdd, "all") {
		return []string{"all"}, job.CapDrop
	}
	for _, name := range model.DockerCapabilities {
		if c.allowsCap(name) && !slices.Contains(job.CapDrop, name) && !slices.Contains(job.CapDrop, "all") {
			add = append(add, name)
		}
	}
	return append(add, job.CapAdd...), []string{"all"}
}
