package supervisor

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"drover/drivers/proctree"
)

const retryInterval = 50 * time.Millisecond

// tree is the task's main process and all that descends from it.
type tree struct {
	main      int
	container Launched

	mu       sync.Mutex
	exited   bool // main has, so its ID may be another's
	stopping bool
	commands map[int]*os.File // the agents that wait for them, by process ID
}

// ownPIDs reports whether we are process 1 of a namespace. The task then is
// not, so it takes signals as any process does, and it cannot outlive us.
func ownPIDs() bool { return os.Getpid() == 1 }

// outerPID returns the ID by which the agent knows us.
func outerPID() int {
	if !ownPIDs() {
		return os.Getpid()
	}
	link, _ := os.Readlink("/proc/self") // the agent started us through it
	pid, _ := strconv.Atoi(link)
	return pid
}

func becomeSupervisor() error {
	const setChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return fmt.Errorf("becoming a child subreaper: %w", errno)
	}
	_ = os.WriteFile("/proc/self/comm", []byte("task-supervisor"), 0) // or ps would say "exe"
	return closeInherited()
}

// closeInherited closes what the agent's own parent left open, such as a lock,
// which would otherwise reach the task and outlive the agent.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0)
		if fd > agentFD && errno == 0 && flags&syscall.FD_CLOEXEC == 0 {
			syscall.Close(fd)
		}
	}
	return err
}

func (t *tree) start(spec Spec, stdout, stderr *os.File) error {
	restore, err := raiseOOMScore(spec.OOMScoreAdj)
	if err != nil {
		return fmt.Errorf("setting oom_score_adj: %w", err)
	}
	defer restore()
	t.commands = map[int]*os.File{}
	stdio := []uintptr{0, stdout.Fd(), stderr.Fd()}
	if spec.Container != nil {
		adopt := func(launched Launched) { t.main, t.container = launched.PID, launched }
		if err := t.launch(Launch{Spec: spec}, stdio, adopt); err != nil {
			return err
		}
		return t.container.release()
	}
	t.main, err = startPlain(spec, stdio, false)
	return err
}

func startPlain(spec Spec, stdio []uintptr, tty bool) (int, error) {
	pid, err := fork(spec.Path, spec.Args, &syscall.ProcAttr{
		Dir:   spec.Dir,
		Env:   spec.Env,
		Files: stdio,
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: tty, Credential: spec.User, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return 0, fmt.Errorf("starting %s in %s: %w", spec.Path, spec.Dir, err)
	}
	return pid, nil
}

func fork(path string, args []string, attr *syscall.ProcAttr) (int, error) {
	// The task must not inherit what nohup or a shell had the agent ignore, and
	// a signal meant for the agent must not end the supervisor.
	setDisposition(signalDefault, syscall.SIGHUP, syscall.SIGINT)
	defer setDisposition(signalIgnore, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	return syscall.ForkExec(path, args, attr)
}

// raiseOOMScore changes our own score, so that the task has it from its first instruction.
func raiseOOMScore(score int) (restore func(), err error) {
	const path = "/proc/self/oom_score_adj"
	old, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if current, _ := strconv.Atoi(string(bytes.TrimSpace(old))); score <= current {
		return func() {}, nil
	}
	return func() { _ = os.WriteFile(path, old, 0) }, os.WriteFile(path, []byte(strconv.Itoa(score)), 0)
}

const (
	signalDefault = 0 // SIG_DFL
	signalIgnore  = 1 // SIG_IGN
)

func setDisposition(handler uintptr, signals ...syscall.Signal) {
	const maskBytes = 8
	action := [8]uintptr{handler} // a struct sigaction with no flags and an empty mask
	for _, signal := range signals {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maskBytes, 0, 0)
	}
}

// wait reaps processes until none is left. What outlives the main process is
// killed, unless a stop has given it time.
func (t *tree) wait() Exit {
	var exit Exit
	options := syscall.WALL
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, options, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			t.container.removeCgroups()
			exit.Time = time.Now().UnixNano()
			return exit
		case pid == 0:
			options &^= syscall.WNOHANG
			go killAll()
		case pid == t.main && !t.exited:
			exit = exitOf(status)
			if stopping := t.mainExited(); !stopping {
				exit.OOM = exit.Code != 0 && t.container.ranOutOfMemory()
				options |= syscall.WNOHANG // to learn whether anything is left
			}
		case err == nil:
			t.commandExited(pid, exitOf(status))
		}
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	exit := Exit{Code: status.ExitStatus(), Time: time.Now().UnixNano()}
	if status.Signaled() {
		exit.Signal = int(status.Signal())
		exit.Code = 128 + exit.Signal
	}
	return exit
}

func (t *tree) mainExited() (stopping bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exited = true
	for pid := range t.commands { // someone's open shell must not hold up a stop
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	return t.stopping
}

func (t *tree) signalMain(signal syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.exited {
		_ = syscall.Kill(t.main, signal)
	}
}

func (t *tree) stop(stop Stop) {
	t.mu.Lock()
	defer t.mu.Unlock()
	time.AfterFunc(stop.Timeout, killAll)
	if !t.stopping {
		t.stopping = true
		signalAll(stop.Signal, syscall.SIGCONT) // a stopped process could not act on it
	}
}

// killAll goes on until the supervisor exits, to catch what was forked during a pass.
func killAll() {
	for {
		signalAll(syscall.SIGKILL)
		time.Sleep(retryInterval)
	}
}

func signalAll(signals ...syscall.Signal) {
	if ownPIDs() {
		for _, signal := range signals {
			_ = syscall.Kill(-1, signal)
		}
		return
	}
	table, _ := proctree.Read() // on failure, killAll will try again
	for _, process := range table.Below(os.Getpid()) {
		for _, signal := range signals {
			_ = syscall.Kill(process.PID, signal)
		}
	}
}
