package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// serveExec runs one further command for an agent. It is the supervisor's
// child, so it shares the task's namespaces and cores and ends with the task.
func (s *supervisor) serveExec(agent *os.File) {
	defer agent.Close()
	pid, err := s.startCommand(agent)
	if err != nil {
		_ = json.NewEncoder(agent).Encode(Status{Error: err.Error()})
		return
	}
	_, _ = io.Copy(io.Discard, agent) // until it hangs up
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if s.tree.commands[pid] == agent {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
}

func (s *supervisor) startCommand(agent *os.File) (pid int, err error) {
	fds, err := ReceiveFiles(agent, 3)
	if err != nil {
		return 0, err
	}
	var stdio []uintptr
	for _, fd := range fds {
		defer syscall.Close(fd)
		if user := s.spec.User; user != nil {
			_ = syscall.Fchown(fd, int(user.Uid), int(user.Gid)) // only so that it can open /dev/stdout
		}
		stdio = append(stdio, uintptr(fd))
	}
	var command Exec
	if err := json.NewDecoder(agent).Decode(&command); err != nil {
		return 0, err
	}
	t := &s.tree
	adopt := func(launched Launched) {
		pid = launched.PID
		t.commands[pid] = agent
		_ = json.NewEncoder(agent).Encode(Status{})
	}
	if s.spec.Container != nil {
		err = t.launch(Launch{Spec: s.spec, Exec: &command}, stdio, adopt)
	} else {
		err = t.startBeside(s.spec, command, stdio, adopt)
	}
	return pid, err
}

// startBeside is launch for a task that has no container.
func (t *tree) startBeside(spec Spec, command Exec, stdio []uintptr, adopt func(Launched)) (err error) {
	spec.Args = command.Args
	if spec.Path, err = lookPath(spec.Args[0], spec.Env); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.exited {
		return errEnded
	}
	pid, err := startPlain(spec, stdio, command.TTY)
	if err == nil {
		adopt(Launched{PID: pid})
	}
	return err
}

func (t *tree) commandExited(pid int, exit Exit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if agent := t.commands[pid]; agent != nil {
		delete(t.commands, pid)
		_ = json.NewEncoder(agent).Encode(Status{Exit: &exit})
	}
}

// lookPath searches the task's PATH, where os/exec would search our own.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	dirs := DefaultPath
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = value
		}
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		if info, err := os.Stat(dir + "/" + name); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return dir + "/" + name, nil
		}
	}
	return "", fmt.Errorf("command %q is not on the task's PATH", name)
}

// DefaultPath is the PATH of a task that has none.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// ReceiveFiles reads one byte from a socket, and the descriptors that come with it.
func ReceiveFiles(socket *os.File, count int) ([]int, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	const fdBytes = 4
	control, length := make([]byte, syscall.CmsgSpace(count*fdBytes)), 0
	waitErr := raw.Read(func(fd uintptr) bool {
		_, length, _, _, err = syscall.Recvmsg(int(fd), make([]byte, 1), control, syscall.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err := errors.Join(waitErr, err); err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:length])
	if err == nil && len(messages) == 1 {
		if fds, err := syscall.ParseUnixRights(&messages[0]); err == nil && len(fds) == count {
			return fds, nil
		}
	}
	return nil, fmt.Errorf("expected %d descriptors", count)
}
