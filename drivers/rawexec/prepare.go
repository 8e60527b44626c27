package rawexec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ryanuber/go-glob"

	"drover/drivers"
	"drover/drivers/supervised"
	"drover/drivers/supervisor"
)

// prepare works out what the supervisor is to run, and hands the task its folders.
func (c Config) prepare(task drivers.Task) (supervisor.Spec, error) {
	config := task.Spec.RawExec
	if config == nil {
		return supervisor.Spec{}, errors.New("the task has no raw_exec configuration")
	}
	spec := supervised.NewSpec(task, config.Command, config.Args)
	spec.Dir, spec.OOMScoreAdj = cmp.Or(task.Expand(config.WorkDir), task.Dir), config.OOMScoreAdj
	if !filepath.IsAbs(spec.Dir) {
		return spec, fmt.Errorf("work_dir %q is not an absolute path", spec.Dir)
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
	maps.DeleteFunc(env, func(name, _ string) bool {
		return slices.ContainsFunc(denied, func(pattern string) bool { return glob.Glob(pattern, name) })
	})
	spec.Env = supervised.Environ(env)
	return spec, nil
}

// findCommand looks for a relative command in the task's folders, then on the agent's PATH.
func findCommand(command, taskDir string) (string, error) {
	if filepath.IsAbs(command) {
		if own, ok := strings.CutPrefix(command, taskDir+"/"); ok {
			supervised.MakeExecutable(taskDir, own)
		}
		return command, nil
	}
	for _, own := range []string{filepath.Join("local", command), command} {
		path := filepath.Join(taskDir, own)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			supervised.MakeExecutable(taskDir, own)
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
	credential, err := supervised.LookupUser(name, task, env)
	if err != nil {
		return nil, err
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
	return credential, supervised.HandOver(task, credential)
}

func ownCredential() *syscall.Credential {
	own := &syscall.Credential{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}
	groups, _ := os.Getgroups() // cannot fail on Linux
	for _, group := range groups {
		own.Groups = append(own.Groups, uint32(group))
	}
	return own
}

func (c Config) allow(credential *syscall.Credential) error {
	return supervised.CheckUser(credential, c.DeniedHostUIDs, c.DeniedHostGIDs)
}
