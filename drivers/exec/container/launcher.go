// Package container is the part of the exec driver that runs outside the agent:
// the launcher that package supervisor describes. It lives only until its process
// has started, so that no supervisor carries libcontainer's weight.
package container

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/opencontainers/cgroups"
	_ "github.com/opencontainers/cgroups/devices" // lets cgroup managers set device rules
	"github.com/opencontainers/cgroups/manager"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"

	"drover/drivers/supervisor"
)

const (
	supervisorFD = 3
	folder       = "container" // libcontainer's, in a task's state folder
)

// ID names a task's container after its state folder, which is all that a later agent is given.
// libcontainer gives containers of one name the same session keyring.
func ID(stateDir string) string {
	sum := sha256.Sum256([]byte(stateDir))
	return hex.EncodeToString(sum[:12])
}

func init() {
	if len(os.Args) == 0 || os.Args[0] != supervisor.LauncherName {
		return
	}
	if len(os.Args) > 1 { // libcontainer has started us again, inside the container
		libcontainer.Init()
	}
	serve(os.NewFile(supervisorFD, "supervisor"))
	unix.Exit(0)
}

func serve(conn *os.File) {
	var request supervisor.Launch
	if json.NewDecoder(conn).Decode(&request) != nil {
		return
	}
	answer, err := launch(request)
	if err != nil {
		answer.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(answer)
	_, _ = io.Copy(io.Discard, conn)
}

func launch(request supervisor.Launch) (answer supervisor.Launched, err error) {
	if request.OwnPIDs {
		if err := mountProc(); err != nil {
			return answer, fmt.Errorf("mounting /proc: %w", err)
		}
	}
	spec := request.Spec
	process := &libcontainer.Process{
		Args: spec.Args, Env: spec.Env, Cwd: spec.Dir, UID: int(spec.User.Uid), GID: int(spec.User.Gid),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	for _, group := range spec.User.Groups {
		process.AdditionalGroups = append(process.AdditionalGroups, int(group))
	}
	if request.Exec == nil {
		answer, err = create(spec, process)
	} else {
		err = join(spec.StateDir, *request.Exec, process)
	}
	if err == nil {
		answer.PID, err = process.Pid()
	}
	return answer, err
}

// mountProc gives libcontainer a /proc that numbers processes as our namespace does.
func mountProc() error {
	if err := unix.Mount("", "/proc", "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return err
	}
	return unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

func create(spec supervisor.Spec, process *libcontainer.Process) (answer supervisor.Launched, err error) {
	var config configs.Config
	if err := json.Unmarshal(spec.Container, &config); err != nil {
		return answer, err
	}
	group, err := manager.New(config.Cgroups)
	if err != nil {
		return answer, err
	}
	if err := Remove(spec.StateDir, group); err != nil {
		return answer, fmt.Errorf("removing the last run's container: %w", err)
	}
	root, id := filepath.Join(spec.StateDir, folder), ID(spec.StateDir)
	container, err := libcontainer.Create(root, id, &config)
	if err != nil {
		return answer, err
	}
	process.Init = true
	if err := container.Start(process); err != nil {
		return answer, errors.Join(err, Remove(spec.StateDir, group))
	}
	answer.Gate = filepath.Join(root, id, "exec.fifo") // which Container.Exec would read
	answer.Cgroups = slices.Collect(maps.Values(group.GetPaths()))
	answer.OOMFile = filepath.Join(group.Path("memory"), "memory.oom_control")
	if cgroups.IsCgroup2UnifiedMode() {
		answer.OOMFile = filepath.Join(group.Path(""), "memory.events")
	}
	return answer, nil
}

func join(stateDir string, command supervisor.Exec, process *libcontainer.Process) error {
	container, err := libcontainer.Load(filepath.Join(stateDir, folder), ID(stateDir))
	if err != nil {
		return err
	}
	process.Args = command.Args
	if command.TTY {
		process.ConsoleSocket = os.Stdin
		process.Stdin, process.Stdout, process.Stderr = nil, nil, nil
	}
	return container.Run(process)
}

// Exists reports whether a task has had a container that was not removed.
func Exists(stateDir string) bool {
	_, err := os.Stat(filepath.Join(stateDir, folder))
	return err == nil
}

// Remove clears away a container whose supervisor is gone. If that was killed, processes may be left.
func Remove(stateDir string, group cgroups.Manager) error {
	pids, _ := group.GetAllPids() // usually the cgroup is gone too
	for _, pid := range pids {
		if pid > 0 { // 0 stands for one outside our PID namespace
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	if err := cgroups.RemovePaths(maps.Clone(group.GetPaths())); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(stateDir, folder))
}
