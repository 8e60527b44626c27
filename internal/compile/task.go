package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sys/unix"

	"drover/internal/model"
)

func (at place) task(job *api.Job, g *api.TaskGroup, t *api.Task) *model.Task {
	out := &model.Task{
		Name:        t.Name,
		Driver:      t.Driver,
		User:        t.User,
		Env:         t.Env,
		Meta:        at.mergeMeta(job.Meta, g.Meta, t.Meta),
		CPU:         int64(*t.Resources.CPU),
		MemoryMB:    int64(*t.Resources.MemoryMB),
		Restart:     at.taskRestart(t.RestartPolicy, g.RestartPolicy),
		KillSignal:  strings.ToUpper(t.KillSignal),
		KillTimeout: *t.KillTimeout,
		Logs:        at.logs(t.LogConfig, *g.EphemeralDisk.SizeMB),
	}
	at.folderName(t.Name)
	if t.User != "" {
		at.name("user", t.User, maxNameBytes)
	}
	at.variables("env", t.Env)
	at.variables("meta", t.Meta)
	within(at, "resources cpu", out.CPU, 1, maxAmount)
	within(at, "resources memory", out.MemoryMB, minMemoryMB, maxAmount)
	atLeast(at, "kill_timeout", out.KillTimeout, 0)
	if out.KillSignal != "" && unix.SignalNum(out.KillSignal) == 0 {
		at.refusef("kill_signal %.64q is not a signal: use a name such as SIGTERM", t.KillSignal)
	}

	switch {
	case t.Driver == model.RawExecDriver:
		out.RawExec = at.rawExec(t)
	case t.Driver == "":
		at.refusef("driver is missing: use %q", model.RawExecDriver)
	case at.opts.Simulated:
		at.warnf("driver %.64q is offered only by simulated nodes, which run nothing", t.Driver)
	default:
		at.refusef("driver %.64q is not supported: use %q", t.Driver, model.RawExecDriver)
	}
	return out
}

func (at place) mergeMeta(job, group, own map[string]string) map[string]string {
	if len(job)+len(group) == 0 || !at.inherit(itemBytes*(len(job)+len(group))) {
		return own
	}
	merged := make(map[string]string, len(job)+len(group)+len(own))
	text := 0
	for _, outer := range []map[string]string{job, group} {
		for key, value := range outer {
			merged[key] = value
			text += len(key) + len(value)
		}
	}
	at.inherit(text)
	maps.Copy(merged, own)
	return merged
}

// variables refuses the entries that no process's environment could hold.
func (at place) variables(block string, entries map[string]string) {
	var bad []string
	for key, value := range entries {
		if key == "" || strings.ContainsRune(key, 0) || strings.ContainsRune(value, 0) || block == "env" && strings.Contains(key, "=") {
			bad = append(bad, key)
		}
	}
	slices.Sort(bad)
	for _, key := range bad {
		at.refusef("%s %.64q cannot be an environment variable, which has a name without = and holds no NUL", block, key)
	}
}

func (at place) logs(l *api.LogConfig, diskMB int) model.Logs {
	out := model.Logs{Disabled: *l.Disabled, MaxFiles: *l.MaxFiles, MaxFileMB: *l.MaxFileSizeMB}
	files := within(at, "logs max_files", out.MaxFiles, 1, maxAmount)
	size := within(at, "logs max_file_size", out.MaxFileMB, 1, maxAmount)
	if need := int64(out.MaxFiles) * int64(out.MaxFileMB); files && size && !out.Disabled && need >= int64(diskMB) {
		at.refusef("logs may take %d MB, which must be less than the ephemeral_disk size of %d MB", need, diskMB)
	}
	return out
}
