package compile

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/moby/sys/capability"

	"drover/internal/model"
)

// exec compiles an exec task's config block.
func (at place) exec(t *api.Task) *model.Exec {
	out := &model.Exec{}
	for _, key := range at.commandKeys(t) {
		switch value := t.Config[key]; key {
		case "command":
			out.Command = at.text(key, value)
		case "args":
			out.Args = at.texts(key, value)
		case "work_dir":
			out.WorkDir = at.workDir(value)
		case "pid_mode":
			out.PIDMode = at.execMode(key, value)
		case "ipc_mode":
			out.IPCMode = at.execMode(key, value)
		case "cap_add":
			out.CapAdd = at.execCaps(key, value)
		case "cap_drop":
			out.CapDrop = at.execCaps(key, value)
		default:
			at.refusef("config %.64q is unknown to exec, which takes command, args, work_dir, pid_mode, ipc_mode, cap_add and cap_drop", key)
		}
	}
	return out
}

// execMode takes no ${...} reference, so that the servers know whether a task reaches the host.
func (at place) execMode(key string, value any) string {
	mode := at.text(key, value)
	if mode != model.ExecModePrivate && mode != model.ExecModeHost {
		at.refusef("config %s must be %q or %q, not %.64q", key, model.ExecModePrivate, model.ExecModeHost, mode)
	}
	return mode
}

func (at place) execCaps(key string, value any) []string {
	names, known := at.texts(key, value), capability.ListKnown()
	for i, given := range names {
		name := strings.TrimPrefix(strings.ToLower(given), "cap_")
		if name != "all" && !slices.ContainsFunc(known, func(c capability.Cap) bool { return c.String() == name }) {
			at.refusef("config %s names %.64q, which is not a Linux capability", key, given)
		}
		names[i] = name
	}
	return names
}
