package supervised

import (
	"maps"
	"os"
	"slices"

	"drover/drivers"
	"drover/drivers/logrotate"
	"drover/drivers/supervisor"
)

// NewSpec returns the part of a spec that does not depend on the driver.
func NewSpec(task drivers.Task, command string, args []string) supervisor.Spec {
	logs := task.Spec.Logs
	spec := supervisor.Spec{
		StateDir:  task.StateDir,
		Args:      []string{task.Expand(command)},
		OwnCores:  len(task.Cores) > 0,
		LogName:   task.Spec.Name,
		LogLimits: *logrotate.NewLimits(logs.MaxFiles, logs.MaxFileMB),
	}
	if !logs.Disabled {
		spec.LogDir = task.LogDir
	}
	for _, arg := range args {
		spec.Args = append(spec.Args, task.Expand(arg))
	}
	return spec
}

// Environ lists variables in the order of their names.
func Environ(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// MakeExecutable lets those who may read a file in a task's folder run it, since
// artifacts and templates arrive without that mode. It reports whether there is such a file.
func MakeExecutable(taskDir, name string) bool {
	root, err := os.OpenRoot(taskDir)
	if err != nil {
		return false
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if mode := info.Mode().Perm(); mode&0o111 == 0 {
		_ = root.Chmod(name, mode|mode&0o444>>2) // the start will say that it may not be run
	}
	return true
}
