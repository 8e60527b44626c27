package drivertest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"drover/drivers"
)

func (f *Fixture) needIsolation() {
	if !f.Driver.Isolated() {
		f.Skip("the driver does not isolate")
	}
}

// newNetwork returns the path of a network namespace that lasts as long as the test.
func (f *Fixture) newNetwork() string {
	if holder, ok := f.Driver.(drivers.NetworkHolder); ok {
		path, err := holder.HoldNetwork(f.Context(), f.Task.Alloc, "host")
		f.Check(err)
		f.Cleanup(func() { f.Check(holder.ReleaseNetwork(f.Task.Alloc)) })
		return path
	}
	holder := exec.CommandContext(f.Context(), "sleep", "600")
	holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if err := holder.Start(); err != nil {
		f.Skip("needs to make a network namespace:", err)
	}
	f.Cleanup(func() { _ = holder.Wait() })
	return fmt.Sprintf("/proc/%d/ns/net", holder.Process.Pid)
}

func network(f *Fixture) {
	const script = "readlink /proc/self/ns/net"
	f.Task.NetworkPath = f.newNetwork()
	var namespace unix.Stat_t
	f.Check(unix.Stat(f.Task.NetworkPath, &namespace))
	want := fmt.Sprintf("net:[%d]\n", namespace.Ino)
	run := f.Start(script + "; " + untilGo)
	f.AwaitOutput("\n")
	f.wantLog("stdout.0", want)
	if got := f.Exec(run, script); got != want {
		f.Errorf("a command is in %q, want %q", got, want)
	}
	f.letGo()
	f.wantExit(run, 0, 0)
}

func ports(f *Fixture) {
	if f.subject.Dial == nil {
		f.Skip("the driver publishes no ports")
	}
	f.Task.Ports = []drivers.Port{{Label: "http", Address: "127.0.0.1", Host: 23456, To: 8080}}
	f.Start("while :; do echo served | nc -l -p 8080; done")
	f.await("an answer on the port", func() bool {
		conn, err := f.subject.Dial("127.0.0.1:23456")
		if err != nil {
			return false
		}
		defer conn.Close()
		answer, _ := io.ReadAll(io.LimitReader(conn, int64(len("served"))))
		return string(answer) == "served"
	})
}

// twoCores returns cores that the test may use.
func (f *Fixture) twoCores() (first, second uint16) {
	var allowed unix.CPUSet
	f.Check(unix.SchedGetaffinity(0, &allowed))
	var found []uint16
	for core := 0; len(found) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			found = append(found, uint16(core))
		}
	}
	if len(found) < 2 {
		f.Skip("needs two cores")
	}
	return found[0], found[1]
}

func cores(f *Fixture) {
	a, b := f.twoCores()
	const script = `echo $$ >"$LOCAL/pid"; mv "$LOCAL/pid" "$LOCAL/main"; ` + untilGo + `rm "$LOCAL/go" "$LOCAL/main"`
	want := func(run drivers.Run, core uint16, when string) {
		f.Helper()
		f.awaitFile("main")
		list := fmt.Sprintf("Cpus_allowed_list:\t%d\n", core)
		f.await(list+when, func() bool {
			return f.Exec(run, `grep -h Cpus_allowed_list /proc/self/status /proc/$(cat "$LOCAL/main")/status`) == list+list
		})
	}
	f.Driver.ShareCores([]uint16{a})
	run := f.Start(script)
	want(run, a, "at the start")
	f.Driver.ShareCores([]uint16{b})
	want(run, b, "after a change")
	f.leave(run)
	f.Driver.ShareCores([]uint16{a})
	run = f.attach()
	want(run, a, "under the next agent")
	f.letGo()
	run.Wait()

	f.Task.Cores = []uint16{b}
	f.leave(f.Start(script))
	run = f.attach()
	f.Driver.ShareCores([]uint16{a})
	want(run, b, "with a core of its own")
}

func folders(f *Fixture) {
	f.needIsolation()
	f.WantOutput(fmt.Sprintf(`for dir in /alloc /local /secrets; do echo $dir >$dir/mine; done
		rm -rf /alloc/logs 2>/dev/null; mv /alloc/logs /alloc/old 2>/dev/null
		ls -d /alloc/logs %q %q 2>/dev/null`, f.Task.StateDir, f.Task.Dir), "/alloc/logs\n")
	for inside, outside := range map[string]string{
		drivers.SharedPath: f.Task.SharedDir, drivers.LocalPath: f.Local(""), drivers.SecretsPath: filepath.Join(f.Task.Dir, "secrets"),
	} {
		if got, err := os.ReadFile(filepath.Join(outside, "mine")); strings.TrimSpace(string(got)) != inside {
			f.Errorf("%s holds %q, %v; want what was written to %s", outside, got, err, inside)
		}
	}
}

func mounts(f *Fixture) {
	f.needIsolation()
	volume := f.TempDir()
	f.Check(os.Chmod(volume, 0o777))
	f.Check(os.WriteFile(filepath.Join(volume, "hosts"), []byte("127.0.0.1 given\n"), 0o644))
	f.Task.Mounts = []drivers.Mount{
		{Source: volume, Destination: "/srv/open"},
		{Source: volume, Destination: "/local/shut", ReadOnly: true},
		{Source: filepath.Join(volume, "hosts"), Destination: "/etc/hosts", ReadOnly: true},
	}
	f.WantOutput("echo written >/srv/open/new; touch /local/shut/refused; cat /local/shut/new /etc/hosts; ls /srv/open",
		"written\n127.0.0.1 given\nhosts\nnew\n")
}

func outOfMemory(f *Fixture) {
	f.needIsolation()
	const hold48MiB = "exec dd if=/dev/zero of=/dev/null bs=48M count=1"
	f.Task.Spec.MemoryMB = 24
	run := f.Start(hold48MiB)
	for _, when := range []string{"at once", "under the next agent"} {
		if exit := run.Wait(); !exit.OOM || exit.Code != 137 {
			f.Errorf("%s, the exit is %+v, want a kill for want of memory", when, exit)
		}
		f.leave(run)
		run = f.attach()
	}
	f.Task.Spec.MemoryMaxMB = 96
	f.wantExit(f.Start(hold48MiB), 0, 0)
}

// logsSwapped puts a link in place of the logs' folder, as a sibling can that is root in its container.
func logsSwapped(f *Fixture) {
	outside := f.TempDir()
	f.Check(os.Chmod(outside, 0o755))
	f.Check(os.WriteFile(filepath.Join(outside, "private"), nil, 0o644))
	f.Check(os.Remove(f.Task.LogDir))
	f.Check(os.Symlink(outside, f.Task.LogDir))
	for _, f.Task.Spec.Logs.Disabled = range []bool{false, true} {
		if run, err := f.Try("echo out; test ! -e /alloc/logs/private"); err == nil && !run.Wait().Success() {
			f.Error("the task was shown where the link leads")
		}
	}
	if found, _ := os.ReadDir(outside); len(found) > 1 {
		f.Errorf("logs were written where the link leads: %v", found)
	}
}

// mountsStayInside has a job ask that the mounts below a volume be passed to the host.
func mountsStayInside(f *Fixture) {
	volume := f.TempDir()
	if !f.Driver.Isolated() || syscall.Mount("tmpfs", volume, "tmpfs", 0, "") != nil {
		f.Skip("needs an isolating driver, and root")
	}
	f.Cleanup(func() { f.Check(syscall.Unmount(volume, syscall.MNT_DETACH)) })
	f.Check(syscall.Mount("", volume, "", syscall.MS_SHARED, ""))
	f.Task.Mounts = []drivers.Mount{
		{Source: volume, Destination: "/volume", Propagation: "bidirectional"}, {Source: f.Local(""), Destination: "/volume/below"},
	}
	f.WantOutput("touch /local/own; ls /volume/below", "own\n")
	if found, _ := os.ReadDir(filepath.Join(volume, "below")); len(found) > 0 {
		f.Error("the task's mount covers a part of the host's volume")
	}
}
