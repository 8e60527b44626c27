package rawexec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/ryanuber/go-glob"

	"drover/drivers"
	"drover/drivers/logrotate"
	"drover/drivers/supervisor"
	"drover/internal/model"
)

// prepare works out what the supervisor is to run, and hands the task its folders.
func (c Config) prepare(task drivers.Task) (supervisor.Spec, error) {
	config := task.Spec.RawExec
	if config == nil {
		return supervisor.Spec{}, errors.New("the task has no raw_exec configuration")
	}
	spec := supervisor.Spec{
		StateDir:    task.StateDir,
		Dir:         cmp.Or(task.Expand(config.WorkDir), task.Dir),
		Args:        []string{task.Expand(config.Command)},
		OOMScoreAdj: config.OOMScoreAdj,
		LogName:     task.Spec.Name,
		LogLimits:   logLimits(task.Spec.Logs),
	}
	if !filepath.IsAbs(spec.Dir) {
		return spec, fmt.Errorf("work_dir %q is not an absolute path", spec.Dir)
	}
	if !task.Spec.Logs.Disabled {
		spec.LogDir = task.LogDir
	}
	for _, arg := range config.Args {
		spec.Args = append(spec.Args, task.Expand(arg))
	}
	var err error
	if spec.Path, err = findCommand(spec.Args[0], task.Dir); err != nil {
		return spec, err
	}
	env := maps.Clone(task.Env)
	if spec.User, err = c.becomeUser(task, env); err != nil {
		return spec, err
	}
	denied := slices.Concat(c.DeniedEnvvars, config.DeniedEnvvars)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if !slices.ContainsFunc(denied, func(pattern string) bool { return glob.Glob(pattern, name) }) {
			spec.Env = append(spec.Env, name+"="+env[name])
		}
	}
	return spec, nil
}

func logLimits(logs model.Logs) logrotate.Limits {
	return *logrotate.NewLimits(logs.MaxFiles, logs.MaxFileMB)
}

// findCommand looks for a relative command in the task's folders, then on the agent's PATH.
func findCommand(command, taskDir string) (string, error) {
	if filepath.IsAbs(command) {
		return command, nil
	}
	for _, path := range []string{filepath.Join(taskDir, "local", command), filepath.Join(taskDir, command)} {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return path, nil
		}
	}
	if !strings.Contains(command, "/") {
		if path, err := exec.LookPath(command); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("command %q is neither in the task's folder nor on the PATH", command)
}

// becomeUser returns the credential to switch to, or nil to stay the agent's
// user, and describes that user in env.
func (c Config) becomeUser(task drivers.Task, env map[string]string) (*syscall.Credential, error) {
	name := task.Expand(task.Spec.User)
	if name == "" {
		return nil, c.allow(ownCredential())
	}
	account, credential, err := lookupUser(name)
	if err != nil {
		return nil, fmt.Errorf("looking up user %q: %w", name, err)
	}
	for variable, value := range map[string]string{"HOME": account.HomeDir, "USER": account.Username, "LOGNAME": account.Username} {
		if _, own := task.Spec.Env[variable]; !own {
			env[variable] = value
		}
	}
	if self := os.Geteuid(); self != 0 {
		if uint32(self) != credential.Uid {
			return nil, fmt.Errorf("running a task as user %q needs an agent that runs as root", name)
		}
		return nil, c.allow(ownCredential())
	}
	if err := c.allow(credential); err != nil {
		return nil, err
	}
	for _, dir := range task.OwnDirs {
		if err := os.Lchown(dir, int(credential.Uid), int(credential.Gid)); err != nil {
			return nil, err
		}
	}
	return credential, nil
}

func ownCredential() *syscall.Credential {
	own := &syscall.Credential{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}
	groups, _ := os.Getgroups() // cannot fail on Linux
	for _, group := range groups {
		own.Groups = append(own.Groups, uint32(group))
	}
	return own
}

func lookupUser(name string) (*user.User, *syscall.Credential, error) {
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	account, err := lookup(name)
	if err != nil {
		return nil, nil, err
	}
	groups, err := account.GroupIds()
	if err != nil {
		return nil, nil, err
	}
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, err
		}
		ids = append(ids, uint32(id))
	}
	return account, &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

func (c Config) allow(credential *syscall.Credential) error {
	if within(c.DeniedHostUIDs, credential.Uid) {
		return fmt.Errorf("this node's denied_host_uids forbids running as user ID %d", credential.Uid)
	}
	for _, gid := range append([]uint32{credential.Gid}, credential.Groups...) {
		if within(c.DeniedHostGIDs, gid) {
			return fmt.Errorf("this node's denied_host_gids forbids running with group ID %d", gid)
		}
	}
	return nil
}

func within(ranges []IDRange, id uint32) bool {
	return slices.ContainsFunc(ranges, func(r IDRange) bool { return r.First <= id && id <= r.Last })
}
