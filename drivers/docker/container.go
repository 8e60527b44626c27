package docker

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"drover/drivers"
	"drover/internal/model"
)

// The labels of the driver's containers.
const (
	ownerLabel = "drover.owner" // Driver.dir, since several agents may share a dockerd
	stateLabel = "drover.state" // a file that exists for as long as the container is wanted
	allocLabel = "com.hashicorp.nomad.alloc_id"
)

const (
	cpuPeriod = 100_000 // microseconds
	maxShares = 262_144
)

// describe returns a task's container, but for its image and mounts.
func (d *Driver) describe(task drivers.Task, job *model.Docker) (options client.ContainerCreateOptions, err error) {
	config := &container.Config{
		Entrypoint: job.Entrypoint, Cmd: job.Args, WorkingDir: job.WorkDir, User: task.Expand(task.Spec.User),
		Env: environment(task, job), Labels: d.labels(task, job),
		OpenStdin: job.Interactive, Tty: job.TTY, StopSignal: task.Spec.KillSignal,
	}
	if job.Command != "" {
		config.Cmd = append([]string{job.Command}, job.Args...)
	}
	if job.NoHealth {
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	host := &container.HostConfig{
		Privileged: job.Privileged, SecurityOpt: job.SecurityOpt, Runtime: job.Runtime, GroupAdd: job.GroupAdd,
		PidMode: container.PidMode(job.PIDMode), IpcMode: container.IpcMode(job.IPCMode),
		UTSMode: container.UTSMode(job.UTSMode), UsernsMode: container.UsernsMode(job.UsernsMode),
		ReadonlyRootfs: job.ReadOnlyRoot, ShmSize: job.ShmBytes, Sysctls: job.Sysctls,
		OomScoreAdj: max(job.OOMScoreAdj, d.config.OOMScoreAdj), LogConfig: d.config.logging(task, job),
	}
	host.CapAdd, host.CapDrop = d.config.capabilities(job)
	if job.Init {
		host.Init = &job.Init
	}
	if host.Resources, err = d.resources(task, job); err != nil {
		return options, err
	}
	options = client.ContainerCreateOptions{Name: containerName(task.Spec.Name, task.Alloc), Config: config, HostConfig: host}
	return options, addNetwork(&options, task, job)
}

func environment(task drivers.Task, job *model.Docker) (env []string) {
	// A task's GPUs are its Devices. Where NVIDIA's runtime is dockerd's default,
	// it would add whichever the job or the image names here.
	own := map[string]string{"NVIDIA_VISIBLE_DEVICES": "void"}
	for label, port := range job.PortMap {
		own["NOMAD_PORT_"+label] = strconv.Itoa(int(port))
	}
	all := map[string]string{}
	maps.Copy(all, task.Env)
	maps.Copy(all, own)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		env = append(env, name+"="+all[name])
	}
	return env
}

func (d *Driver) labels(task drivers.Task, job *model.Docker) map[string]string {
	labels := maps.Clone(job.Labels)
	extra := map[string]string{
		"job_name": task.Job.Name, "job_id": task.Job.ID, "task_group_name": task.Job.Groups[0].Name, "task_name": task.Spec.Name,
		"namespace": task.Namespace, "node_id": task.Node.ID.String(), "node_name": task.Expand("${node.unique.name}"),
	}
	if task.Job.Launch != nil {
		extra["parent_job_id"] = task.Job.Launch.Parent
	}
	for name, value := range extra {
		for _, pattern := range d.config.ExtraLabels {
			if wanted, _ := path.Match(pattern, name); wanted {
				labels["com.hashicorp.nomad."+name] = value // the names that log shippers know
			}
		}
	}
	labels[ownerLabel], labels[stateLabel], labels[allocLabel] = d.dir, path.Join(task.StateDir, recordName), task.Alloc.String()
	return labels
}

// logging picks how dockerd keeps the output. Its files must last out an absence of the agent.
func (c *Config) logging(task drivers.Task, job *model.Docker) container.LogConfig {
	switch {
	case job.LogDriver != "" || len(job.LogOptions) > 0:
		return container.LogConfig{Type: cmp.Or(job.LogDriver, "json-file"), Config: job.LogOptions}
	case c.LogDriver != "" || len(c.LogOptions) > 0:
		return container.LogConfig{Type: cmp.Or(c.LogDriver, "json-file"), Config: c.LogOptions}
	case task.Spec.Logs.Disabled:
		return container.LogConfig{Type: "none"}
	}
	return container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "32m", "max-file": "3"}}
}

func (d *Driver) resources(task drivers.Task, job *model.Docker) (container.Resources, error) {
	memory := max(task.Spec.MemoryMB, task.Spec.MemoryMaxMB) << 20
	r := container.Resources{
		Memory: memory, MemorySwap: memory, MemorySwappiness: new(int64(0)),
		CPUShares:  min(max(task.Spec.CPU, int64(len(task.Cores))*1024, 2), maxShares),
		CpusetCpus: cmp.Or(drivers.CoreList(task.Cores), d.sharedCores()),
	}
	if task.Spec.MemoryMaxMB > task.Spec.MemoryMB {
		r.MemoryReservation = task.Spec.MemoryMB << 20
	}
	if job.CPUHardLimit && len(task.Cores) == 0 {
		r.CPUPeriod, r.CPUQuota = cpuPeriod, max(cpuPeriod*task.Spec.CPU*int64(task.Node.Cores)/task.Node.Total.CPU, 1000)
	}
	if most := d.config.PIDsLimit; most > 0 && job.PIDsLimit > most {
		return r, fmt.Errorf("config pids_limit is above this node's, which is %d", most)
	}
	r.PidsLimit = new(min(cmp.Or(job.PIDsLimit, d.config.PIDsLimit, drivers.DefaultPIDsLimit), drivers.MaxPIDsLimit))
	for name, value := range job.Ulimits {
		limit, err := units.ParseUlimit(name + "=" + value)
		if err != nil {
			return r, fmt.Errorf("config ulimit: %w", err)
		}
		r.Ulimits = append(r.Ulimits, limit)
	}
	for _, device := range task.Devices {
		r.Devices = append(r.Devices, container.DeviceMapping{PathOnHost: device, PathInContainer: device, CgroupPermissions: "rw"})
	}
	for _, device := range job.Devices {
		r.Devices = append(r.Devices, container.DeviceMapping{
			PathOnHost: device.HostPath, PathInContainer: cmp.Or(device.ContainerPath, device.HostPath),
			CgroupPermissions: cmp.Or(device.Permissions, "rwm"),
		})
	}
	return r, nil
}
