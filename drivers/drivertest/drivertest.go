// Package drivertest checks that a driver keeps the promises of package drivers.
//
// Its scripts need a POSIX shell and the tools that busybox has, and do not
// mind whether the shell is process 1.
package drivertest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/drivers"
	"drover/internal/model"
)

// Subject is a driver to check.
type Subject struct {
	// New returns the driver, as a newly started agent would have it.
	New func() drivers.Driver
	// Shell configures task to run a shell script.
	Shell func(task *model.Task, script string)
	// StopsTree says that a stop signals every process, and not only the main one.
	StopsTree bool
	// Dial is set if the driver publishes Task.Ports itself, and connects to one on loopback.
	Dial func(address string) (net.Conn, error)
}

// Run runs the checks. Those that do not apply to the driver skip.
func Run(t *testing.T, subject Subject) {
	for name, check := range map[string]func(*Fixture){
		"exit status":             exitStatus,
		"environment and logs":    environmentAndLogs,
		"signal":                  signal,
		"stop":                    stop,
		"stop reaches the tree":   stopReachesTree,
		"stop kills the stubborn": stopKillsStubborn,
		"nothing is left behind":  nothingLeftBehind,
		"outlives the agent":      outlivesAgent,
		"ends without the agent":  endsWithoutAgent,
		"one run at a time":       oneRunAtATime,
		"logs rotate":             logsRotate,
		"logs are swapped":        logsSwapped,
		"destroy":                 destroy,
		"exec":                    execPlain,
		"exec with a terminal":    execTerminal,
		"exec is cut short":       execCutShort,
		"network":                 network,
		"ports":                   ports,
		"cores":                   cores,
		"folders":                 folders,
		"mounts":                  mounts,
		"mounts stay inside":      mountsStayInside,
		"out of memory":           outOfMemory,
	} {
		t.Run(name, func(t *testing.T) { check(NewFixture(t, subject)) })
	}
}

// Fixture is one task, in folders of its own.
type Fixture struct {
	testing.TB
	Driver drivers.Driver
	Task   drivers.Task

	subject Subject
}

// NewFixture returns a fixture that is cleared away when the test ends. Its
// scripts find the task's local folder in $LOCAL.
func NewFixture(t testing.TB, subject Subject) *Fixture {
	alloc := t.TempDir()
	dir, shared := filepath.Join(alloc, "main"), filepath.Join(alloc, "alloc")
	f := &Fixture{TB: t, subject: subject, Driver: subject.New(), Task: drivers.Task{
		Spec:  &model.Task{Name: "main", CPU: 100, MemoryMB: 64, Logs: model.Logs{MaxFiles: 2, MaxFileMB: 1}},
		Alloc: model.NewID(), Namespace: "default",
		Expand: strings.NewReplacer("${node.unique.name}", "n1").Replace,
		Env:    map[string]string{"PATH": os.Getenv("PATH"), "LOCAL": filepath.Join(dir, "local")},
		Dir:    dir, SharedDir: shared, LogDir: filepath.Join(shared, "logs"),
		OwnDirs:  []string{dir, filepath.Join(dir, "local"), filepath.Join(dir, "secrets"), filepath.Join(dir, "tmp")},
		StateDir: filepath.Join(t.TempDir(), strings.Repeat("longer than a socket's path ", 5)),
		Progress: func(string) {},
	}}
	f.Task.Job = &model.Job{Name: "job", Groups: []*model.Group{{Name: "group", Tasks: []*model.Task{f.Task.Spec}}}}
	if f.Driver.Isolated() {
		f.Task.Env = map[string]string{"LOCAL": drivers.LocalPath}
	}
	for _, dir := range append([]string{f.Task.LogDir}, f.Task.OwnDirs...) {
		f.Check(os.MkdirAll(dir, 0o755))
	}
	f.Check(os.Chmod(shared, 0o777|os.ModeSticky))
	f.Check(os.Mkdir(f.Task.StateDir, 0o700))
	t.Cleanup(func() {
		if run, err := f.Driver.Attach(f.Task.StateDir); err == nil {
			run.Stop(syscall.SIGKILL, 0)
			run.Wait()
		}
		defer f.Driver.Close()
		f.Check(f.Driver.Destroy(f.Task.StateDir))
	})
	return f
}

// Check fails the test on an error.
func (f *Fixture) Check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Try starts a script.
func (f *Fixture) Try(script string) (drivers.Run, error) {
	f.subject.Shell(f.Task.Spec, script)
	return f.Driver.Start(context.Background(), f.Task)
}

// Start starts a script, or fails the test.
func (f *Fixture) Start(script string) drivers.Run {
	f.Helper()
	run, err := f.Try(script)
	f.Check(err)
	return run
}

// WantOutput runs a script to its end, and checks what it added to stdout.
func (f *Fixture) WantOutput(script, want string) {
	f.Helper()
	before := f.Log("stdout.0")
	f.Start(script).Wait()
	if got := strings.TrimPrefix(f.Log("stdout.0"), before); got != want {
		f.Errorf("%s\nprinted %q, want %q; stderr %.400q", script, got, want, f.Log("stderr.0"))
	}
}

// Log returns a log file, named by what follows the task's name.
func (f *Fixture) Log(suffix string) string {
	data, _ := os.ReadFile(filepath.Join(f.Task.LogDir, "main."+suffix))
	return string(data)
}

// AwaitOutput waits for the task to print text.
func (f *Fixture) AwaitOutput(text string) {
	f.Helper()
	f.await(text, func() bool { return strings.Contains(f.Log("stdout.0"), text) })
}

// Local returns the host's path of a file in the task's local folder.
func (f *Fixture) Local(name string) string { return filepath.Join(f.Task.Dir, "local", name) }

func (f *Fixture) awaitFile(name string) {
	f.Helper()
	f.await(name, func() bool {
		_, err := os.Stat(f.Local(name))
		return err == nil
	})
}

// await polls, since a task gives no other sign of how far it has come.
func (f *Fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %q; stdout %.200q, stderr %.200q", what, f.Log("stdout.0"), f.Log("stderr.0"))
		}
	}
}

// leave lets go of a run and replaces the driver, as a restart of the agent does.
func (f *Fixture) leave(run drivers.Run) {
	run.Detach()
	f.Driver.Close()
	f.Driver = f.subject.New()
}

func (f *Fixture) attach() drivers.Run {
	f.Helper()
	run, err := f.Driver.Attach(f.Task.StateDir)
	f.Check(err)
	return run
}

func (f *Fixture) wantExit(run drivers.Run, code int, signal syscall.Signal) {
	f.Helper()
	exit := run.Wait()
	if exit.Code != code || exit.Signal != int(signal) || exit.OOM || exit.Err != nil || exit.Time < run.StartedAt() {
		f.Fatalf("exit is %+v, want code %d and signal %d; stderr %.200q", exit, code, signal, f.Log("stderr.0"))
	}
}

func (f *Fixture) wantLog(suffix, want string) {
	f.Helper()
	if got := f.Log(suffix); got != want {
		f.Errorf("%s is %.200q (%d bytes), want %.200q (%d bytes)", suffix, got, len(got), want, len(want))
	}
}
