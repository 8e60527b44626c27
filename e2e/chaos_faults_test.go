package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// fault is one thing that can go wrong. One of the network may strike together with one that is not.
type fault struct {
	name    string
	network bool
	victims func(c *chaos, r *rand.Rand, leader *agent) []*agent
	inject  func(c *chaos, victims []*agent) (heal func())
}

// The ports on which servers take calls. Cutting those alone leaves connections in the other direction whole.
const dropCalls = "meta l4proto { tcp, udp } th dport { 4647, 4648 } drop"

var faults = []fault{
	{"kill a minority", false, minority, kill},
	{"kill the leader", false, theLeader, kill},
	{"kill a client", false, aClient, kill},
	{"kill all", false, func(c *chaos, _ *rand.Rand, _ *agent) []*agent { return c.agents() }, kill},
	{"pause the leader", false, theLeader, pause},
	{"pause some", false, some, pause},
	{"fill a disk", false, aServer, fillDisk},
	{"cut off the leader", true, withLeader, cut("drop", "drop")},
	{"cut off some", true, some, cut("drop", "drop")},
	{"cut calls to some", true, withLeader, cut(dropCalls, "accept")},
	{"cut calls from some", true, some, cut("accept", dropCalls)},
	{"cut packets to some", true, some, cut("drop", "accept")},
}

// deal returns each kind of fault once, in steps of one or two.
func (c *chaos) deal() (steps [][]fault) {
	for _, i := range c.rand.Perm(len(faults)) {
		f, last := faults[i], len(steps)-1
		if last >= 0 && len(steps[last]) == 1 && steps[last][0].network != f.network && c.rand.IntN(3) > 0 {
			steps[last] = append(steps[last], f)
		} else {
			steps = append(steps, []fault{f})
		}
	}
	return steps
}

// upTo returns from one to n of the agents.
func upTo(r *rand.Rand, n int, from []*agent) []*agent {
	from = slices.Clone(from)
	r.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+r.IntN(n)]
}

func theLeader(_ *chaos, _ *rand.Rand, leader *agent) []*agent { return []*agent{leader} }
func minority(c *chaos, r *rand.Rand, _ *agent) []*agent       { return upTo(r, 2, c.servers) }
func aClient(c *chaos, r *rand.Rand, _ *agent) []*agent        { return upTo(r, 1, c.clients) }
func some(c *chaos, r *rand.Rand, _ *agent) []*agent           { return upTo(r, 3, c.agents()) }

func aServer(c *chaos, r *rand.Rand, leader *agent) []*agent {
	return upTo(r, 1, append([]*agent{leader, leader, leader}, c.servers...))
}

func withLeader(c *chaos, r *rand.Rand, leader *agent) []*agent {
	return append(slices.DeleteFunc(upTo(r, 2, c.agents()), func(a *agent) bool { return a == leader }), leader)
}

func kill(c *chaos, victims []*agent) (heal func()) {
	signalAll(victims, syscall.SIGKILL)
	return func() {
		for _, a := range victims {
			<-a.exited
			c.retire(a)
			a.launch()
		}
		for _, a := range victims {
			a.awaitOutput("agent started")
		}
	}
}

func pause(_ *chaos, victims []*agent) (heal func()) {
	signalAll(victims, syscall.SIGSTOP)
	return func() { signalAll(victims, syscall.SIGCONT) }
}

func signalAll(agents []*agent, s syscall.Signal) {
	for _, a := range agents {
		a.signal(s)
	}
}

func cut(in, out string) func(*chaos, []*agent) func() {
	return func(c *chaos, victims []*agent) func() { return c.lan.drop(in, out, victims...) }
}

// disks gives servers small file systems, in a mount namespace that is named by the process that holds it.
type disks struct {
	t   testing.TB
	pid string
}

func newDisks(t testing.TB) disks {
	t.Helper()
	if out, err := exec.Command("unshare", "--mount", "mount", "-t", "tmpfs", "probe", scratch).CombinedOutput(); err != nil {
		t.Skipf("needs the right to mount: %v: %s", err, out)
	}
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return disks{t, strconv.Itoa(spawn(t, "a namespace", holder).cmd.Process.Pid)}
}

// fit gives a server that is plugged into a lan room for three files of its log.
func (d disks) fit(server *agent) {
	d.t.Helper()
	check(d.t, os.Mkdir(server.dataDir(), 0o700))
	server.wrap = append(server.wrap, "--mount=/proc/"+d.pid+"/ns/mnt")
	mount := slices.Concat(server.wrap, []string{"mount", "-t", "tmpfs", "-o", "size=200m", "disk", server.dataDir()})
	spawn(d.t, "mount", server.command(mount...)).exitsWith(0)
}

func (d disks) outside(path string) string { return "/proc/" + d.pid + "/root" + path }

// fillDisk also takes back the room that the log has reserved, which a copy-on-write
// file system does not honour either. Otherwise only every 64th MiB would notice.
func fillDisk(c *chaos, victims []*agent) (heal func()) {
	server := victims[0]
	defer pause(c, victims)()
	poll(c.t, server.stopped)
	segments, err := filepath.Glob(c.disks.outside(server.raftDir()) + "/wal/*.wal")
	check(c.t, err)
	for _, path := range segments {
		check(c.t, unreserve(path))
	}
	filler, err := os.Create(c.disks.outside(server.dataDir()) + "/filler")
	check(c.t, err)
	defer filler.Close()
	var disk unix.Statfs_t
	check(c.t, unix.Fstatfs(int(filler.Fd()), &disk))
	check(c.t, unix.Fallocate(int(filler.Fd()), 0, 0, int64(disk.Bavail)*disk.Bsize))
	return func() { check(c.t, os.Remove(filler.Name())) }
}

// unreserve frees the end of a file that holds only zeros, whether they were written or only allocated.
func unreserve(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	hole, err := file.Seek(0, unix.SEEK_HOLE)
	if errors.Is(err, syscall.ENXIO) {
		return nil // it is empty
	} else if err != nil {
		return err
	}
	written := make([]byte, hole)
	if _, err := file.ReadAt(written, 0); err != nil {
		return err
	}
	end := len(bytes.TrimRight(written, "\x00"))
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(end), 1<<30)
}

// stopped returns nil once every thread of the process has taken a SIGSTOP.
func (r *running) stopped() error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", r.cmd.Process.Pid))
	for _, path := range threads {
		if status, err := os.ReadFile(path); err == nil && !strings.Contains(string(status), "(stopped)") {
			return fmt.Errorf("%s still runs", r.what)
		}
	}
	return err
}
