// Package drivertest checks that a driver keeps the promises of package drivers.
package drivertest

import (
	"context"
	"errors"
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
	// Shell configures task to run a POSIX shell script in the task's folder.
	Shell func(task *model.Task, script string)
}

// Run runs the checks.
func Run(t *testing.T, subject Subject) {
	for name, check := range map[string]func(*Fixture){
		"exit status":             exitStatus,
		"environment and logs":    environmentAndLogs,
		"signal":                  signal,
		"stop reaches the tree":   stopReachesTree,
		"stop kills the stubborn": stopKillsStubborn,
		"nothing is left behind":  nothingLeftBehind,
		"outlives the agent":      outlivesAgent,
		"one run at a time":       oneRunAtATime,
		"logs rotate":             logsRotate,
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

// NewFixture returns a fixture that is cleared away when the test ends.
func NewFixture(t testing.TB, subject Subject) *Fixture {
	f := &Fixture{TB: t, subject: subject, Driver: subject.New(), Task: drivers.Task{
		Spec:   &model.Task{Name: "main", Logs: model.Logs{MaxFiles: 2, MaxFileMB: 1}},
		Expand: strings.NewReplacer("${node.unique.name}", "n1").Replace,
		Env:    map[string]string{"PATH": os.Getenv("PATH")},
		Dir:    t.TempDir(), LogDir: t.TempDir(),
		StateDir: filepath.Join(t.TempDir(), strings.Repeat("longer than a socket's path ", 5)),
	}}
	f.check(os.Mkdir(f.Task.StateDir, 0o700))
	t.Cleanup(func() {
		if run, err := f.Driver.Attach(f.Task.StateDir); err == nil {
			run.Stop(syscall.SIGKILL, 0)
			run.Wait()
		}
		f.Driver.Close()
	})
	return f
}

func (f *Fixture) check(err error) {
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
	f.check(err)
	return run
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

func (f *Fixture) awaitFile(name string) {
	f.Helper()
	f.await(name, func() bool {
		_, err := os.Stat(filepath.Join(f.Task.Dir, name))
		return err == nil
	})
}

// await polls, since a task gives no other sign of how far it has come.
func (f *Fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %q; stdout %.200q, stderr %.200q", what, f.Log("stdout.0"), f.Log("stderr.0"))
		}
	}
}

func (f *Fixture) wantExit(run drivers.Run, code int, signal syscall.Signal) {
	f.Helper()
	if exit := run.Wait(); exit.Code != code || exit.Signal != int(signal) || exit.Err != nil || exit.Time < run.StartedAt() {
		f.Fatalf("exit is %+v, want code %d and signal %d", exit, code, signal)
	}
}

func (f *Fixture) wantLog(suffix, want string) {
	f.Helper()
	if got := f.Log(suffix); got != want {
		f.Errorf("%s is %.200q (%d bytes), want %.200q (%d bytes)", suffix, got, len(got), want, len(want))
	}
}

// daemon runs a script that has left the task's session and lost its parent. Each
// of its processes holds a lock, by which wantNoDaemon can tell that all are gone.
func daemon(script string) string { return "(setsid flock held sh -c '" + script + "' &)\n" }

func (f *Fixture) wantNoDaemon() {
	f.Helper()
	held, err := os.Open(filepath.Join(f.Task.Dir, "held"))
	f.check(err)
	defer held.Close()
	if syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		f.Error("a process of the task is still there")
	}
}

const (
	idle    = "while :; do sleep 0.01; done"
	untilGo = "until [ -e go ]; do sleep 0.01; done; "
)

func (f *Fixture) letGo() { f.check(os.WriteFile(filepath.Join(f.Task.Dir, "go"), nil, 0o644)) }

func exitStatus(f *Fixture) {
	if _, err := f.Driver.Attach(f.Task.StateDir); !errors.Is(err, drivers.ErrNoRun) {
		f.Errorf("attaching before the first run: %v", err)
	}
	f.wantExit(f.Start("exit 0"), 0, 0)
	f.wantExit(f.Start("exit 7"), 7, 0)
	f.wantExit(f.Start("kill -KILL $$"), 137, syscall.SIGKILL)
}

func environmentAndLogs(f *Fixture) {
	f.Task.Env["GREETING"] = "two\nlines"
	f.Start(`echo "$GREETING" '${node.unique.name}'; echo complaint >&2`).Wait()
	f.Start("printf again").Wait()
	f.Task.Spec.Logs.Disabled = true
	f.wantExit(f.Start("echo unheard"), 0, 0)
	f.wantLog("stdout.0", "two\nlines n1\nagain")
	f.wantLog("stderr.0", "complaint\n")
}

func signal(f *Fixture) {
	run := f.Start("trap 'exit 3' HUP; echo ready; " + idle)
	f.AwaitOutput("ready")
	if usage, err := run.Usage(); err != nil || usage.RSS == 0 {
		f.Errorf("usage is %+v, %v", usage, err)
	}
	f.check(run.Signal(syscall.SIGHUP))
	f.wantExit(run, 3, 0)
	if run.Signal(syscall.SIGHUP) == nil {
		f.Error("a run that has ended took a signal")
	}
}

func stopReachesTree(f *Fixture) {
	run := f.Start(daemon(`trap "sleep 0.05; echo tidied; exit" TERM; echo ready; `+idle) + idle)
	f.AwaitOutput("ready")
	run.Stop(syscall.SIGTERM, time.Hour)
	f.wantExit(run, 143, syscall.SIGTERM)
	f.wantLog("stdout.0", "ready\ntidied\n")
	f.wantNoDaemon()
}

func stopKillsStubborn(f *Fixture) {
	run := f.Start("trap '' TERM; " + daemon("echo ready; "+idle) + idle)
	f.AwaitOutput("ready")
	run.Stop(syscall.SIGTERM, 20*time.Millisecond)
	if exit := run.Wait(); exit.Signal != int(syscall.SIGKILL) {
		f.Errorf("exit is %+v, want a kill", exit)
	}
	f.wantNoDaemon()
}

func nothingLeftBehind(f *Fixture) {
	f.wantExit(f.Start(daemon("touch go; "+idle)+untilGo), 0, 0)
	f.wantNoDaemon()
}

func outlivesAgent(f *Fixture) {
	first := f.Start(untilGo + "echo alone; until [ ! -e go ]; do sleep 0.01; done; exit 9")
	first.Detach()
	f.Driver.Close()
	f.letGo()
	f.AwaitOutput("alone")

	f.Driver = f.subject.New()
	for _, when := range []string{"while it runs", "after it has ended"} {
		run, err := f.Driver.Attach(f.Task.StateDir)
		f.check(err)
		if run.StartedAt() != first.StartedAt() {
			f.Errorf("%s, it started at %v, want %v", when, run.StartedAt(), first.StartedAt())
		}
		f.check(os.RemoveAll(filepath.Join(f.Task.Dir, "go")))
		f.wantExit(run, 9, 0)
	}
}

func oneRunAtATime(f *Fixture) {
	run := f.Start(untilGo)
	if _, err := f.Try("true"); err == nil {
		f.Error("a second run started beside the first")
	}
	f.letGo()
	f.wantExit(run, 0, 0)
}

func logsRotate(f *Fixture) {
	const line, perFile = "fifteen letters\n", 1 << 20 / 16
	run := f.Start("yes 'fifteen letters' | head -c 3145744")
	run.Wait()
	f.wantLog("stdout.0", "")
	f.wantLog("stdout.1", "")
	f.wantLog("stdout.2", strings.Repeat(line, perFile))
	f.wantLog("stdout.3", line)

	run = f.Start("trap 'touch go' USR1; touch ready; " + untilGo + "yes 'fifteen letters' | head -c 1048576")
	run.LimitLogs(model.Logs{MaxFiles: 1, MaxFileMB: 1})
	f.awaitFile("ready")
	f.check(run.Signal(syscall.SIGUSR1))
	run.Wait()
	f.wantLog("stdout.3", "")
	f.wantLog("stdout.4", line)
}
