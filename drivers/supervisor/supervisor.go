package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const agentFD = 3

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		supervise()
		syscall.Exit(0)
	}
}

type supervisor struct {
	spec Spec
	tree tree
	logs logs

	mu     sync.Mutex
	status Status
	agents map[*os.File]bool
}

// supervise runs on the main thread, to which the task's parent-death signal is tied.
func supervise() {
	syscall.CloseOnExec(agentFD)
	agent := os.NewFile(agentFD, "agent")
	commands := json.NewDecoder(agent)
	s := &supervisor{agents: map[*os.File]bool{}, status: Status{Version: Version, Supervisor: outerPID()}}
	err := becomeSupervisor()
	// Package json studies a type at first use. Have that done before a task waits on it.
	_, _ = json.Marshal([]any{&s.spec, s.status})
	if commands.Decode(&s.spec) != nil {
		return // the agent had no task for us
	}
	var dir *os.File
	if err == nil {
		dir, err = s.start()
	}
	if err != nil {
		s.status.Error = err.Error()
		s.greet(agent)
		return
	}
	s.greet(agent)
	go s.obey(agent, commands)

	exit := s.tree.wait()
	s.logs.drain()
	s.finish(dir, exit)
}

// start claims the state folder, which it returns, and starts the task.
func (s *supervisor) start() (*os.File, error) {
	dir, err := claim(s.spec.StateDir)
	if err != nil {
		return nil, err
	}
	control, err := listen(SocketFile)
	if err != nil {
		return nil, fmt.Errorf("opening the control socket: %w", err)
	}
	execs, err := listen(ExecFile)
	if err != nil {
		return nil, fmt.Errorf("opening the exec socket: %w", err)
	}
	stdout, stderr, err := s.logs.open(s.spec)
	if err != nil {
		return nil, fmt.Errorf("opening the logs: %w", err)
	}
	defer stdout.Close()
	defer stderr.Close()
	s.status.StartedAt = time.Now().UnixNano()
	if err := s.tree.start(s.spec, stdout, stderr); err != nil {
		return nil, err
	}
	if !ownPIDs() {
		s.status.Main = s.tree.main
	}
	s.status.OwnCores, s.status.Contained = s.spec.OwnCores, s.spec.Container != nil
	go accept(control, func(agent *os.File) {
		s.greet(agent)
		s.obey(agent, json.NewDecoder(agent))
	})
	go accept(execs, s.serveExec)
	return dir, nil
}

// claim locks and enters the state folder, and clears the last run out of it.
func claim(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("the task is already running (locking %s: %w)", path, err)
	}
	if err := dir.Chdir(); err != nil {
		return nil, err
	}
	for _, name := range []string{ExitFile, SocketFile, ExecFile} {
		if err := syscall.Unlink(name); err != nil && !errors.Is(err, syscall.ENOENT) {
			return nil, fmt.Errorf("removing %s/%s: %w", path, name, err)
		}
	}
	return dir, nil
}

// listen binds a relative name, since a socket's path may have only 108 bytes.
func listen(name string) (int, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: name}); err != nil {
		return 0, err
	}
	return fd, syscall.Listen(fd, syscall.SOMAXCONN)
}

func accept(listener int, serve func(agent *os.File)) {
	for {
		fd, _, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK)
		if err != nil {
			time.Sleep(retryInterval) // short of descriptors or memory
			continue
		}
		go serve(os.NewFile(uintptr(fd), "agent"))
	}
}

func (s *supervisor) greet(agent *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agents[agent] = true
	_ = json.NewEncoder(agent).Encode(s.status) // the agent may be gone at any time
}

func (s *supervisor) obey(agent *os.File, commands *json.Decoder) {
	for {
		var command Command
		if commands.Decode(&command) != nil {
			break
		}
		switch {
		case command.Signal != 0:
			s.tree.signalMain(command.Signal)
		case command.Stop != nil:
			s.tree.stop(*command.Stop)
		case command.LogLimits != nil:
			s.logs.limits.Store(command.LogLimits)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.agents, agent)
	agent.Close()
}

// finish makes the exit durable before it tells anyone, and frees the state
// folder for the next run.
func (s *supervisor) finish(dir *os.File, exit Exit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status.Exit = &exit
	record, _ := json.Marshal(s.status)
	// If the disk is full, an agent that is attached still hears of the exit.
	if os.WriteFile(ExitFile, record, 0o600) == nil {
		if file, err := os.Open(ExitFile); err == nil {
			_, _ = file.Sync(), dir.Sync()
		}
	}
	dir.Close()
	for agent := range s.agents {
		_, _ = agent.Write(record)
	}
}
