package exec

import (
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs2"
	"github.com/opencontainers/cgroups/fscommon"
	"golang.org/x/sys/unix"

	"drover/drivers"
	"drover/drivers/drivertest"
	"drover/drivers/proctree"
	"drover/internal/model"
)

func subject(t testing.TB, config Config) drivertest.Subject {
	if err := New(Config{}).unavailable(); err != nil {
		t.Skip("the exec driver", err)
	}
	return drivertest.Subject{
		New:       func() drivers.Driver { return New(config) },
		StopsTree: true,
		Shell: func(task *model.Task, script string) {
			if task.Exec == nil {
				task.Exec = &model.Exec{}
			}
			if task.Exec.Command == "" {
				task.Exec.Command = "sh"
			}
			task.Exec.Args = []string{"-c", script}
		},
	}
}

func fixture(t testing.TB, config Config) *drivertest.Fixture {
	return drivertest.NewFixture(t, subject(t, config))
}

func TestDriver(t *testing.T) { drivertest.Run(t, subject(t, Config{})) }

func TestDefaultsAreStrict(t *testing.T) {
	skipUnderRace(t)
	f := fixture(t, Config{})
	f.Task.Spec.MemoryMB = 10 // the least that a job may ask for
	var script, want string
	for _, check := range [][2]string{
		{"id -un", "nobody"},
		{"grep -c '^Cap...:.0*$' /proc/self/status", "5"},
		{"grep NoNewPrivs /proc/self/status", "NoNewPrivs:\t1"},
		{"echo $PPID; test -e /proc/1 || echo hidden", "1\nhidden"},
		{"echo /dev/[!c]*", "/dev/fd /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/shm /dev/stderr /dev/stdin /dev/stdout /dev/tty /dev/urandom /dev/zero"},
		{"ls -d /etc/shadow /etc/ssh /etc/ssl/private /root /home /var /run; ls /sys/firmware; echo none", "none"},
		{"touch /usr/new 2>&1 | grep -c Read-only", "1"},
		{"touch /new /tmp/new && pwd", "/"},
		{"ls /proc/$$/fd", "0\n1\n2"},
		{"env | cut -d= -f1 | grep -v '^_$\\|SHLVL\\|PWD' | sort | xargs", "HOME LOCAL LOGNAME PATH USER"},
	} {
		script, want = script+check[0]+"\n", want+check[1]+"\n"
	}
	f.WantOutput(script, want)
}

func TestRefusals(t *testing.T) {
	everyone := []drivers.IDRange{{Last: 1<<32 - 1}}
	for want, c := range map[string]struct {
		config Config
		user   string
		task   model.Exec
		mount  string
	}{
		"this node: disabled":        {config: Config{Disabled: true}},
		`user "root" has`:            {user: "root"},
		`user "0" has`:               {user: "0"},
		"denied_host_uids":           {config: Config{DeniedHostUIDs: everyone}},
		"denied_host_gids":           {config: Config{DeniedHostGIDs: everyone}},
		`pid_mode = "host" needs`:    {task: model.Exec{PIDMode: "host"}},
		`ipc_mode = "host" needs`:    {task: model.Exec{IPCMode: "host"}},
		"the capability net_raw":     {task: model.Exec{CapAdd: []string{"net_raw"}}},
		"capability dac_override":    {config: Config{AllowCaps: []string{"chown"}}, task: model.Exec{CapAdd: []string{"all"}}},
		"not an absolute path":       {task: model.Exec{WorkDir: "${node.unique.name}"}},
		`"nothing": executable file`: {task: model.Exec{Command: "nothing"}},
		`mounted at "../other"`:      {mount: "../other"},
		`mounted at "/"`:             {mount: "/"},
		`mounted at "proc/sys"`:      {mount: "proc/sys"},
		`mounted at "/alloc/logs/"`:  {mount: "/alloc/logs/"},
	} {
		f := fixture(t, c.config)
		f.Task.Spec.User, f.Task.Spec.Exec = c.user, &c.task
		if c.mount != "" {
			f.Task.Mounts = []drivers.Mount{{Source: t.TempDir(), Destination: c.mount}}
		}
		if _, err := f.Try("true"); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, drivers.ErrTemporary) {
			t.Errorf("error is %v, want a lasting one with %q", err, want)
		}
	}
}

func TestWhatTheNodeAllows(t *testing.T) {
	f := fixture(t, Config{AllowHostModes: true, AllowRoot: true, AllowCaps: []string{"CAP_NET_BIND_SERVICE", "chown"}})
	const namespaces = "readlink /proc/self/ns/pid /proc/self/ns/ipc"
	pid, _ := os.Readlink("/proc/self/ns/pid")
	ipc, _ := os.Readlink("/proc/self/ns/ipc")
	f.WantOutput(fmt.Sprintf("%s | grep -cF -e %q -e %q", namespaces, pid, ipc), "0\n")
	f.Task.Spec.Exec = &model.Exec{
		WorkDir: "/local", PIDMode: "host", IPCMode: "host", CapAdd: []string{"net_bind_service", "chown"}, CapDrop: []string{"chown"},
	}
	f.WantOutput("pwd; grep CapEff /proc/self/status; "+namespaces, "/local\nCapEff:\t0000000000000400\n"+pid+"\n"+ipc+"\n")
	f.Task.Spec.User, f.Task.Spec.Exec = "root", nil
	f.WantOutput("id -u; grep CapEff /proc/self/status", "0\nCapEff:\t0000000000000000\n")
}

func TestOwnCommand(t *testing.T) {
	f := fixture(t, Config{})
	for i, format := range []string{"%d", "local/%d", "/local/%d"} {
		f.Check(os.WriteFile(f.Local(fmt.Sprint(i)), []byte("#!/bin/sh\necho $0"), 0o644))
		f.Task.Spec.Exec = &model.Exec{Command: fmt.Sprintf(format, i)}
		f.WantOutput("", fmt.Sprintf("/local/%d\n", i))
	}
}

func TestAgentsFilesAreHiddenBelowWhatIsShown(t *testing.T) {
	shown, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	config := Config{ChrootEnv: Config{}.hostFiles(), Hidden: []string{link + "/data", shown + "/agent.hcl"}}
	config.ChrootEnv[shown] = "/opt"
	f := fixture(t, config)
	f.Check(errors.Join(os.Chmod(shown, 0o755), os.Symlink(shown, link), os.Mkdir(shown+"/data", 0o755)))
	for _, name := range []string{"data/key", "agent.hcl", "database"} {
		f.Check(os.WriteFile(filepath.Join(shown, name), []byte(name+"\n"), 0o644))
	}
	f.Task.Mounts = []drivers.Mount{{Source: link, Destination: "volume"}}
	f.WantOutput("for dir in /opt /volume; do cat $dir/data/key $dir/agent.hcl $dir/database; done", "database\ndatabase\n")
}

func TestLinksLeftForTheNextRun(t *testing.T) {
	for _, swapped := range []string{"/etc", "/local/deep", "/alloc/deep"} {
		f, outside := fixture(t, Config{}), t.TempDir()
		f.WantOutput(fmt.Sprintf("ln -s %s /local/link; echo linked", outside), "linked\n")
		path := filepath.Join(f.Task.Dir, swapped)
		if name, shared := strings.CutPrefix(swapped, drivers.SharedPath); shared {
			path = f.Task.SharedDir + name
		}
		f.Check(errors.Join(os.RemoveAll(path), os.Rename(f.Local("link"), path)))
		f.Task.Mounts = []drivers.Mount{{Source: t.TempDir(), Destination: swapped + "/volume"}}
		if _, err := f.Try("true"); err == nil || !strings.Contains(err.Error(), "is a link") {
			t.Errorf("with %s swapped, the error is %v", swapped, err)
		}
		if made, _ := os.ReadDir(outside); len(made) > 0 {
			t.Errorf("with %s swapped, %v was made outside the task's folder", swapped, made)
		}
	}
}

func TestDevices(t *testing.T) {
	f, volume := fixture(t, Config{}), t.TempDir()
	const spareDevice = 60<<8 | 1 // a number kept for local use, so no driver answers
	node := filepath.Join(volume, "device")
	f.Check(errors.Join(syscall.Mknod(node, syscall.S_IFCHR, spareDevice), os.Chmod(node, 0o666), os.Chmod(volume, 0o755)))
	if _, err := os.Open(node); !errors.Is(err, syscall.ENXIO) {
		t.Skip("needs a temporary folder that allows devices:", err)
	}
	f.Task.Mounts = []drivers.Mount{{Source: volume, Destination: "/volume"}}
	f.WantOutput("cat /volume/device 2>&1 | grep -c 'not permitted'", "1\n")
	f.Task.Devices = []string{node}
	f.WantOutput("cat /volume/device "+node+" 2>&1 | grep -c 'No such device'", "2\n")
}

func TestLimits(t *testing.T) {
	f := fixture(t, Config{PIDsLimit: 50})
	script, want := "cd /sys/fs/cgroup; cat pids/pids.max memory/memory.limit_in_bytes cpu/cpu.shares", "50\n67108864\n1024\n"
	if cgroups.IsCgroup2UnifiedMode() {
		script, want = "cd /sys/fs/cgroup; cat pids.max memory.max cpu.weight", "50\n67108864\n100\n"
	}
	f.Task.Spec.CPU = 1024
	f.WantOutput(script, want)
	group, err := openCgroup(f.Task.StateDir)
	if f.Check(err); group.Exists() {
		t.Error("the cgroup outlasts the run")
	}
}

// A plain folder stands in for the kernel's, so that this runs on any host.
func TestLimitsForCgroupV2(t *testing.T) {
	cgroups.TestMode = true
	defer func() { cgroups.TestMode = false }()
	dir := t.TempDir()
	limits := Config{}.limits(&model.Task{CPU: 1024, MemoryMB: 1, MemoryMaxMB: 2}, []uint16{2, 5}, true)
	limits.SkipDevices = true
	group, err := fs2.NewManager(&cgroups.Cgroup{Resources: limits}, dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.WriteFile(dir+"/cgroup.controllers", []byte("cpu cpuset memory pids"), 0o644), group.Set(limits)); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		"memory.max": "2097152", "memory.low": "1048576", "memory.swap.max": "0", "cpu.weight": "100", "cpuset.cpus": "2,5", "pids.max": "16384",
	} {
		if got, err := os.ReadFile(filepath.Join(dir, file)); string(got) != want {
			t.Errorf("%s is %q, %v; want %q", file, got, err, want)
		}
	}
}

func TestReservationsAreNotCappedByTheParent(t *testing.T) {
	f := fixture(t, Config{})
	if !cgroups.IsCgroup2UnifiedMode() {
		t.Skip("needs cgroup v2")
	}
	f.Task.Spec.MemoryMB, f.Task.Spec.MemoryMaxMB = 64, 128
	f.Start(drivertest.Idle)
	if low, err := fscommon.GetCgroupParamUint(cgroupRoot+tasksCgroup, "memory.low"); low < 64<<20 {
		t.Errorf("the parent's memory.low is %d, %v", low, err)
	}
}

// TestInAContainer runs TestLimits where the root is an ordinary cgroup with processes in it.
func TestInAContainer(t *testing.T) {
	f := fixture(t, Config{})
	if !cgroups.IsCgroup2UnifiedMode() {
		t.Skip("needs cgroup v2")
	}
	f.Check(enableControllers())
	dir := filepath.Join(cgroupRoot, "drover-test-"+f.Task.Alloc.String())
	f.Check(os.Mkdir(dir, 0o755))
	defer func() { f.Check(cgroups.RemovePath(dir)) }()
	const script = `echo $$ >"$1/cgroup.procs" && exec unshare --cgroup --mount sh -c '
		umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && "$0" -test.v -test.run=^TestLimits$' "$0"`
	if out, err := osexec.Command("sh", "-c", script, os.Args[0], dir).CombinedOutput(); !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestKilledSupervisor(t *testing.T) {
	for _, mode := range []string{model.ExecModePrivate, model.ExecModeHost} {
		f := fixture(t, Config{DefaultPIDMode: mode})
		run := f.Start("(setsid flock /local/held sh -c 'echo ready; sleep 600' &); sleep 600")
		f.AwaitOutput("ready")
		table, err := proctree.Read()
		f.Check(err)
		for _, child := range table[os.Getpid()] {
			f.Check(syscall.Kill(child.PID, syscall.SIGKILL))
		}
		if exit := run.Wait(); exit.Err == nil {
			t.Errorf("%s: the exit is %+v", mode, exit)
		}
		f.WantOutput("flock /local/held echo free", "free\n")
	}
}

func TestMountsBelowAVolume(t *testing.T) {
	for propagation, want := range map[string]string{"": "early\n", "host-to-task": "early\nlate\n", "bidirectional": "early\nlate\n"} {
		f, volume := fixture(t, Config{}), t.TempDir()
		mount := func(name string) {
			dir := filepath.Join(volume, name)
			f.Check(errors.Join(os.MkdirAll(dir, 0o755), syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=777")))
			t.Cleanup(func() { f.Check(syscall.Unmount(dir, syscall.MNT_DETACH)) })
			f.Check(errors.Join(syscall.Mount("", dir, "", syscall.MS_SHARED, ""), os.WriteFile(dir+"/name", []byte(name+"\n"), 0o644)))
		}
		mount("")
		mount("early")
		f.Task.Mounts = []drivers.Mount{{Source: volume, Destination: "/volume", ReadOnly: true, Propagation: propagation}}
		run := f.Start(drivertest.Idle)
		mount("late")
		if got := f.Exec(run, "cd /volume; touch early/new 2>/dev/null && echo writable; cat */name"); got != want {
			t.Errorf("with propagation %q, the task sees %q, want %q", propagation, got, want)
		}
		if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), f.Task.Dir) {
			t.Errorf("with propagation %q, the task's mounts reach the host", propagation)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	f := fixture(b, Config{})
	for b.Loop() {
		f.Start("").Wait()
	}
}

func TestEachTaskHasItsOwnKeyring(t *testing.T) {
	if _, err := os.Stat("/usr/bin/perl"); err != nil {
		t.Skip("needs perl")
	}
	script := fmt.Sprintf(`perl -le 'print syscall(%d, %d, %d, 0)'; exec sleep 600`, unix.SYS_KEYCTL, unix.KEYCTL_GET_KEYRING_ID, unix.KEY_SPEC_SESSION_KEYRING)
	var keyrings [2]string
	for i := range keyrings {
		f := fixture(t, Config{})
		f.Start(script)
		f.AwaitOutput("\n")
		if keyrings[i] = f.Log("stdout.0"); keyrings[i] == "-1\n" {
			t.Skip("needs a kernel with keyrings")
		}
	}
	if keyrings[0] == keyrings[1] {
		t.Errorf("two tasks share the session keyring %s", keyrings[0])
	}
}

func TestAPIDsLimitAboveTheKernels(t *testing.T) {
	fixture(t, Config{PIDsLimit: 1 << 31}).WantOutput("echo ran", "ran\n")
}
