package drivertest

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"drover/drivers"
	"drover/internal/model"
)

// Idle is a script that runs until it is stopped, and takes signals promptly.
const Idle = "while :; do sleep 0.01; done"

const untilGo = `until [ -e "$LOCAL/go" ]; do sleep 0.01; done; `

func (f *Fixture) letGo() { f.Check(os.WriteFile(f.Local("go"), nil, 0o644)) }

// daemon runs a script that has left the task's session and lost its parent. Each
// of its processes holds a lock, by which held can tell that all are gone.
func daemon(script string) string { return `(setsid flock "$LOCAL/held" sh -c '` + script + "' &)\n" }

func (f *Fixture) held() bool {
	f.Helper()
	lock, err := os.Open(f.Local("held"))
	f.Check(err)
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func (f *Fixture) wantNoDaemon() {
	f.Helper()
	if f.held() {
		f.Error("a process of the task is still there")
	}
}

func exitStatus(f *Fixture) {
	if _, err := f.Driver.Attach(f.Task.StateDir); !errors.Is(err, drivers.ErrNoRun) {
		f.Errorf("attaching before the first run: %v", err)
	}
	f.wantExit(f.Start("exit 0"), 0, 0)
	f.wantExit(f.Start("exit 7"), 7, 0)
	run := f.Start(Idle)
	f.Check(run.Signal(syscall.SIGKILL))
	f.wantExit(run, 137, syscall.SIGKILL)
}

func environmentAndLogs(f *Fixture) {
	f.Setenv("OF_THE_AGENT", "leaked")
	f.Task.Env["GREETING"] = "two\nlines"
	f.Start(`echo "$GREETING$OF_THE_AGENT" '${node.unique.name}'; echo complaint >/dev/stderr`).Wait()
	f.Start("printf again").Wait()
	f.Task.Spec.Logs.Disabled = true
	f.wantExit(f.Start("echo unheard"), 0, 0)
	f.wantLog("stdout.0", "two\nlines n1\nagain")
	f.wantLog("stderr.0", "complaint\n")
}

func signal(f *Fixture) {
	run := f.Start("trap 'exit 3' HUP; echo ready; " + Idle)
	f.AwaitOutput("ready")
	if usage, err := run.Usage(); err != nil || usage.RSS == 0 {
		f.Errorf("usage is %+v, %v", usage, err)
	}
	f.Check(run.Signal(syscall.SIGHUP))
	f.wantExit(run, 3, 0)
	if run.Signal(syscall.SIGHUP) == nil {
		f.Error("a run that has ended took a signal")
	}
}

func stop(f *Fixture) {
	run := f.Start("trap 'echo tidied; exit 4' USR2; echo ready; " + Idle)
	f.AwaitOutput("ready")
	run.Stop(syscall.SIGUSR2, time.Hour)
	f.wantExit(run, 4, 0)
	f.wantLog("stdout.0", "ready\ntidied\n")
}

func stopReachesTree(f *Fixture) {
	if !f.subject.StopsTree {
		f.Skip("the driver signals only the main process")
	}
	run := f.Start(daemon(`trap "sleep 0.05; echo tidied; exit" TERM; echo ready; `+Idle) + Idle)
	f.AwaitOutput("ready")
	run.Stop(syscall.SIGTERM, time.Hour)
	f.wantExit(run, 143, syscall.SIGTERM)
	f.wantLog("stdout.0", "ready\ntidied\n")
	f.wantNoDaemon()
}

func stopKillsStubborn(f *Fixture) {
	run := f.Start("trap '' TERM; " + daemon("echo ready; "+Idle) + Idle)
	f.AwaitOutput("ready")
	run.Stop(syscall.SIGTERM, 20*time.Millisecond)
	f.wantExit(run, 137, syscall.SIGKILL)
	f.wantNoDaemon()
}

func nothingLeftBehind(f *Fixture) {
	f.wantExit(f.Start(daemon(`touch "$LOCAL/go"; `+Idle)+untilGo), 0, 0)
	f.wantNoDaemon()
}

func outlivesAgent(f *Fixture) {
	first := f.Start("trap 'exit 9' TERM; echo before; " + untilGo + `echo alone; touch "$LOCAL/went"; ` + Idle)
	f.AwaitOutput("before")
	f.leave(first)
	f.letGo()
	f.awaitFile("went")
	for _, when := range []string{"while it runs", "after it has ended"} {
		run := f.attach()
		if run.StartedAt() != first.StartedAt() {
			f.Errorf("%s, it started at %v, want %v", when, run.StartedAt(), first.StartedAt())
		}
		run.Stop(syscall.SIGTERM, time.Hour)
		f.wantExit(run, 9, 0)
		f.wantLog("stdout.0", "before\nalone\n")
	}
}

func endsWithoutAgent(f *Fixture) {
	run := f.Start(daemon("echo ready; "+Idle) + untilGo + "echo last; exit 5")
	f.AwaitOutput("ready")
	f.leave(run)
	f.letGo()
	f.await("the end", func() bool { return !f.held() })
	f.wantExit(f.attach(), 5, 0)
	f.wantLog("stdout.0", "ready\nlast\n")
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
	const perFile = 1 << 10
	line := strings.Repeat("x", 1023) + "\n" // long, since dockerd pays by the line
	lines := "yes " + strings.TrimSpace(line) + " | head -n "
	run := f.Start(lines + "3073")
	run.Wait()
	f.wantLog("stdout.0", "")
	f.wantLog("stdout.1", "")
	f.wantLog("stdout.2", strings.Repeat(line, perFile))
	f.wantLog("stdout.3", line)

	run = f.Start(`trap 'touch "$LOCAL/go"' USR1; touch "$LOCAL/ready"; ` + untilGo + lines + "1024")
	run.LimitLogs(model.Logs{MaxFiles: 1, MaxFileMB: 1})
	f.awaitFile("ready")
	f.Check(run.Signal(syscall.SIGUSR1))
	run.Wait()
	f.wantLog("stdout.3", "")
	f.wantLog("stdout.4", line)
}

func destroy(f *Fixture) {
	f.Check(f.Driver.Destroy(f.Task.StateDir)) // of a task that never ran
	f.WantOutput("echo first", "first\n")
	f.Check(f.Driver.Destroy(f.Task.StateDir))
	f.Check(f.Driver.Destroy(f.Task.StateDir))
	f.Check(os.RemoveAll(f.Task.Dir)) // nothing is still mounted there
	f.wantLog("stdout.0", "first\n")
}
