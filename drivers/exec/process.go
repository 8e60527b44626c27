package exec

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/sys/capability"

	"drover/drivers"
	"drover/drivers/supervised"
	"drover/drivers/supervisor"
	"drover/internal/model"
)

const defaultUser = "nobody"

// privileges is what a task has beyond the least.
type privileges struct {
	hostPIDs, hostIPC bool
	caps              []string // as CAP_NAME
}

// admit refuses a task that asks for more than this node allows.
func (c Config) admit(task *model.Exec) (p privileges, err error) {
	if p.hostPIDs, err = c.hostMode("pid_mode", task.PIDMode, c.DefaultPIDMode); err != nil {
		return p, err
	}
	if p.hostIPC, err = c.hostMode("ipc_mode", task.IPCMode, c.DefaultIPCMode); err != nil {
		return p, err
	}
	for _, known := range capability.ListKnown() {
		name := known.String()
		// Dropping all and adding some is the usual way to write "only these".
		if !namesCap(task.CapAdd, name) || slices.Contains(task.CapDrop, name) {
			continue
		}
		if !namesCap(c.AllowCaps, name) {
			return p, fmt.Errorf("this node's allow_caps does not let exec tasks add the capability %s", name)
		}
		p.caps = append(p.caps, "CAP_"+strings.ToUpper(name))
	}
	return p, nil
}

func namesCap(list []string, name string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		entry = strings.TrimPrefix(strings.ToLower(entry), "cap_")
		return entry == name || entry == "all"
	})
}

func (c Config) hostMode(key, asked, byDefault string) (bool, error) {
	if asked == model.ExecModeHost && byDefault != model.ExecModeHost && !c.AllowHostModes {
		return false, fmt.Errorf("%s = %q needs allow_host_modes in this node's exec plugin", key, asked)
	}
	return cmp.Or(asked, byDefault) == model.ExecModeHost, nil
}

// process works out what is to run in the container, and hands the task its folders.
func (c Config) process(task drivers.Task) (spec supervisor.Spec, err error) {
	config := task.Spec.Exec
	spec = supervised.NewSpec(task, config.Command, config.Args)
	if spec.Dir = cmp.Or(task.Expand(config.WorkDir), "/"); !path.IsAbs(spec.Dir) {
		return spec, fmt.Errorf("work_dir %q is not an absolute path", spec.Dir)
	}
	env := map[string]string{"PATH": supervisor.DefaultPath}
	maps.Copy(env, task.Env)
	name := cmp.Or(task.Expand(task.Spec.User), defaultUser)
	if spec.User, err = supervised.LookupUser(name, task, env); err != nil {
		return spec, err
	}
	// The host's home folder is not there. Given none, libcontainer would read a passwd file that the task controls.
	if _, own := task.Spec.Env["HOME"]; !own || env["HOME"] == "" {
		env["HOME"] = "/"
	}
	if user := spec.User; !c.AllowRoot && (user.Uid == 0 || user.Gid == 0 || slices.Contains(user.Groups, 0)) {
		return spec, fmt.Errorf("user %q has user or group ID 0, which needs allow_root in this node's exec plugin", name)
	}
	if err := supervised.CheckUser(spec.User, c.DeniedHostUIDs, c.DeniedHostGIDs); err != nil {
		return spec, err
	}
	spec.Args[0], spec.Env = findCommand(spec.Args[0], task.Dir), supervised.Environ(env)
	return spec, supervised.HandOver(task, spec.User)
}

// findCommand looks in the task's folders, and leaves anything else to the search of PATH in the container.
func findCommand(command, taskDir string) string {
	places := []string{drivers.LocalPath, "/"}
	if path.IsAbs(command) {
		places = places[1:]
	}
	for _, place := range places {
		if own := path.Join(place, command); supervised.MakeExecutable(taskDir, own[1:]) {
			return own
		}
	}
	return command
}
