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
		Name:          t.Name,
		Driver:        t.Driver,
		User:          t.User,
		Env:           t.Env,
		Meta:          at.mergeMeta(job.Meta, g.Meta, t.Meta),
		Leader:        t.Leader,
		ShutdownDelay: t.ShutdownDelay,
		Mounts:        at.mounts(g, t),
		Identities:    at.identities(t),
		PayloadFile:   at.payloadFile(t.DispatchPayload),
		Actions:       at.actions(t.Actions),
		Restart:       at.taskRestart(t.RestartPolicy, g.RestartPolicy),
		KillSignal:    at.signal("kill_signal", t.KillSignal),
		KillTimeout:   *t.KillTimeout,
		Logs:          at.logs(t.LogConfig, *g.EphemeralDisk.SizeMB),
	}
	at.folderName(t.Name)
	if t.User != "" {
		at.name("user", t.User, maxNameBytes)
	}
	at.variables("env", t.Env)
	at.variables("meta", t.Meta)
	at.resources(t.Resources, out)
	atLeast(at, "kill_timeout", out.KillTimeout, 0)
	atLeast(at, "shutdown_delay", out.ShutdownDelay, 0)
	out.Hook, out.Sidecar = at.lifecycle(t.Lifecycle)
	for _, a := range t.Artifacts {
		out.Artifacts = append(out.Artifacts, at.artifact(a))
	}
	for _, template := range t.Templates {
		out.Templates = append(out.Templates, at.template(template))
	}
	at.driver(t, out)
	return out
}

func (at place) driver(t *api.Task, out *model.Task) {
	const choices = `use "docker", "exec" or "raw_exec"`
	switch {
	case t.Driver == model.RawExecDriver:
		out.RawExec = at.rawExec(t)
	case t.Driver == model.ExecDriver:
		out.Exec = at.exec(t)
	case t.Driver == model.DockerDriver:
		out.Docker = at.docker(t)
	case t.Driver == "":
		at.refusef("driver is missing: %s", choices)
	case at.opts.Simulated:
		at.warnf("driver %.64q is offered only by simulated nodes, which run nothing", t.Driver)
	default:
		at.refusef("driver %.64q is not supported: %s", t.Driver, choices)
	}
}

// signal returns a signal's name, which may be empty, in capitals.
func (at place) signal(word, name string) string {
	upper := strings.ToUpper(name)
	if upper != "" && unix.SignalNum(upper) == 0 {
		at.refusef("%s %.64q is not a signal: use a name such as SIGTERM", word, name)
	}
	return upper
}

func (at place) lifecycle(l *api.TaskLifecycle) (hook model.Hook, sidecar bool) {
	if l == nil {
		return "", false
	}
	hook = oneOf(at, "lifecycle hook", l.Hook, model.Prestart, model.Poststart, model.Poststop)
	if hook == model.Poststop && l.Sidecar {
		at.warnf("lifecycle sidecar is ignored: a poststop task has nothing to run beside")
		return hook, false
	}
	return hook, l.Sidecar
}

func (at place) actions(actions []*api.Action) (out []model.Action) {
	for _, a := range actions {
		if !plainName().MatchString(a.Name) {
			at.refusef("action name %.64q must be up to 128 letters, digits, dashes and underscores", a.Name)
		} else if slices.ContainsFunc(out, func(other model.Action) bool { return other.Name == a.Name }) {
			at.refusef("action %q is there twice", a.Name)
		}
		present(&a.Args)
		at.command("action", a.Command, a.Args)
		out = append(out, model.Action{Name: a.Name, Command: a.Command, Args: a.Args})
	}
	return out
}

// command checks one that is to be run inside a task.
func (at place) command(block, command string, args []string) {
	if command == "" {
		at.refusef("%s command is missing", block)
	} else if strings.ContainsRune(command+strings.Join(args, ""), 0) {
		at.refusef("%s command and args cannot hold a NUL", block)
	}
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
