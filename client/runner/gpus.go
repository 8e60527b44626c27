package runner

import (
	"cmp"
	"fmt"

	"drover/drivers/supervisor"
)

// grantGPUs shows an isolated task its GPUs and their driver. Any other sees the host's.
func (l *launch) grantGPUs() (err error) {
	_, ids := l.place.Hardware.Of(l.group(), l.name)
	if len(ids) == 0 || !l.place.Isolated {
		return nil
	}
	if l.grant, err = l.alloc.host.GPUs.Grant(ids, l.spec.Driver); err != nil {
		return fmt.Errorf("preparing the task's GPUs: %w", err)
	}
	l.out.Devices, l.out.Mounts = l.grant.Devices, append(l.out.Mounts, l.grant.Mounts...)
	return nil
}

// extendPaths lets the task find the GPUs' driver, after any folders that it names itself.
func (l *launch) extendPaths(env map[string]string) {
	if l.grant.LibraryPath == "" {
		return
	}
	env["PATH"] = cmp.Or(env["PATH"], supervisor.DefaultPath) + ":" + l.grant.ProgramPath
	if env["LD_LIBRARY_PATH"] != "" {
		env["LD_LIBRARY_PATH"] += ":"
	}
	env["LD_LIBRARY_PATH"] += l.grant.LibraryPath
}
