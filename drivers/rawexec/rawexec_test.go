package rawexec

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"drover/drivers"
	"drover/drivers/drivertest"
	"drover/internal/model"
)

func subject(config Config) drivertest.Subject {
	return drivertest.Subject{
		New:       func() drivers.Driver { return New(config) },
		StopsTree: true,
		Shell: func(task *model.Task, script string) {
			if task.RawExec == nil {
				task.RawExec = &model.RawExec{Command: "sh"}
			}
			task.RawExec.Args = []string{"-c", script}
		},
	}
}

var enabled = Config{Enabled: true}

func TestDriver(t *testing.T) { drivertest.Run(t, subject(enabled)) }

func TestRefusals(t *testing.T) {
	everyone := []drivers.IDRange{{Last: 1<<32 - 1}}
	for want, c := range map[string]struct {
		config Config
		task   model.Task
	}{
		"driver is disabled":           {},
		"denied_host_uids":             {config: Config{Enabled: true, DeniedHostUIDs: everyone}},
		"denied_host_gids":             {config: Config{Enabled: true, DeniedHostGIDs: everyone}},
		`looking up user "no-one"`:     {enabled, model.Task{User: "no-one"}},
		`command "nothing" is neither`: {enabled, model.Task{RawExec: &model.RawExec{Command: "nothing"}}},
		"starting /nothing in":         {enabled, model.Task{RawExec: &model.RawExec{Command: "/nothing"}}},
		"not an absolute path":         {enabled, model.Task{RawExec: &model.RawExec{Command: "sh", WorkDir: "${node.unique.name}"}}},
	} {
		f := drivertest.NewFixture(t, subject(c.config))
		f.Task.Spec.User, f.Task.Spec.RawExec = c.task.User, c.task.RawExec
		if _, err := f.Try("true"); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, drivers.ErrTemporary) {
			t.Errorf("error is %v, want a lasting one with %q", err, want)
		}
	}
}

func TestOptions(t *testing.T) {
	f := drivertest.NewFixture(t, subject(Config{Enabled: true, DeniedEnvvars: []string{"NODE_*"}}))
	if err := os.Symlink("/bin/sh", filepath.Join(f.Task.Dir, "own-shell")); err != nil {
		t.Fatal(err)
	}
	f.Task.Spec.RawExec = &model.RawExec{Command: "own-shell", WorkDir: "/proc", DeniedEnvvars: []string{"JOB"}, OOMScoreAdj: 1000}
	f.Task.Env["NODE_KEY"], f.Task.Env["JOB"], f.Task.Env["JOB2"] = "a", "b", "c"
	f.Start(`echo "$NODE_KEY$JOB$JOB2"; pwd; cat self/oom_score_adj; ls $$/fd`).Wait()
	if got, want := f.Log("stdout.0"), "c\n/proc\n1000\n0\n1\n2\n"; got != want {
		t.Errorf("output is %q, want %q", got, want)
	}
}

func TestUser(t *testing.T) {
	f := drivertest.NewFixture(t, subject(enabled))
	f.Task.Spec.User, f.Task.OwnDirs = "nobody", []string{f.Task.Dir}
	alloc := filepath.Dir(f.Task.Dir)
	f.Check(errors.Join(os.Chmod(alloc, 0o711), os.Chmod(filepath.Dir(alloc), 0o711)))
	run, err := f.Try("touch mine && echo $(id -un) $USER >/dev/stdout")
	if uid := os.Geteuid(); uid != 0 && uid != 65534 {
		if err == nil || !strings.Contains(err.Error(), "runs as root") {
			t.Errorf("without root, the error is %v", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	if run.Wait(); f.Log("stdout.0") != "nobody nobody\n" {
		t.Errorf("stdout %q, stderr %q", f.Log("stdout.0"), f.Log("stderr.0"))
	}
}

// startSupervised returns a run that has done setup, and its supervisor's process ID.
func startSupervised(f *drivertest.Fixture, setup, rest string) (drivers.Run, int) {
	run := f.Start(setup + "; echo $PPID; " + rest)
	f.AwaitOutput("\n")
	pid, err := strconv.Atoi(strings.TrimSpace(f.Log("stdout.0")))
	f.Check(err)
	return run, pid
}

func TestOwnCommandIsMadeExecutable(t *testing.T) {
	f := drivertest.NewFixture(t, subject(enabled))
	f.Check(os.WriteFile(f.Local("fetched"), []byte("#!/bin/sh\necho ran"), 0o644))
	f.Task.Spec.RawExec = &model.RawExec{Command: "local/fetched"}
	f.WantOutput("", "ran\n")
}

// The first supervisors had no socket for commands.
func TestOlderSupervisor(t *testing.T) {
	f := drivertest.NewFixture(t, subject(enabled))
	f.Start(drivertest.Idle).Detach()
	f.Check(os.Remove(filepath.Join(f.Task.StateDir, "exec")))
	run, err := f.Driver.Attach(f.Task.StateDir)
	f.Check(err)
	if _, err := run.Exec(t.Context(), drivers.Exec{Command: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "restart it") {
		t.Errorf("error is %v, want advice to restart the task", err)
	}
	run.Detach()
}

func TestSignalsToTheSupervisor(t *testing.T) {
	f := drivertest.NewFixture(t, subject(enabled))
	started, pid := startSupervised(f, "trap 'echo alive' USR1", drivertest.Idle)
	supervisor, err := os.FindProcess(pid)
	f.Check(err)
	if err := errors.Join(supervisor.Signal(syscall.SIGTERM), started.Signal(syscall.SIGUSR1)); err != nil {
		t.Fatal(err)
	}
	f.AwaitOutput("alive")

	if err := supervisor.Kill(); err != nil {
		t.Fatal(err)
	}
	if exit := started.Wait(); exit.Err == nil || exit.Success() {
		t.Errorf("with its supervisor killed, the exit is %+v", exit)
	}
}

// A later release must read what a supervisor of this one leaves.
func TestExitFileFormat(t *testing.T) {
	run, err := New(Config{}).Attach("testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := run.Wait(), (drivers.Exit{Code: 143, Signal: 15, Time: 2000}); got != want || run.StartedAt() != 1000 {
		t.Errorf("started at %d with exit %+v, want 1000 and %+v", run.StartedAt(), got, want)
	}
}

func TestSupervisorImportsLittle(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../supervisor").Output()
	if err != nil {
		t.Skip("needs the go command:", err)
	}
	for path := range strings.FieldsSeq(string(out)) {
		if first, _, _ := strings.Cut(path, "/"); strings.Contains(first, ".") || first == "net" || strings.HasPrefix(path, "os/") || path == "path/filepath" {
			t.Errorf("the supervisor imports %s, which delays its init until most others have run", path)
		}
	}
}

// BenchmarkSupervisorMemory reports the PSS of a supervisor among twenty.
func BenchmarkSupervisorMemory(b *testing.B) {
	const tasks = 20
	var pids []int
	for range tasks {
		f := drivertest.NewFixture(b, subject(enabled))
		_, pid := startSupervised(f, "true", "exec sleep 600")
		pids = append(pids, pid)
		f.Driver.Close()
	}
	total := 0
	for b.Loop() {
		total = 0
		for _, pid := range pids {
			rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
			_, rest, _ := strings.Cut(string(rollup), "Pss:")
			kib, _ := strconv.Atoi(strings.Fields(rest)[0])
			total += kib
		}
	}
	b.ReportMetric(float64(total)/1024/tasks, "MiB/task")
}
