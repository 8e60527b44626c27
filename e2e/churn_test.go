package e2e

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/shirou/gopsutil/v3/process"
)

var (
	churnFor  = flag.Duration("churn", 0, "run TestChurn for this long")
	churnRate = flag.Int("churn-rate", 3, "TestChurn's jobs per second")
)

// What is kept for hours by default is kept for seconds, so that a short run reaches its steady state.
const (
	forgetfulServer = `enable_debug = true
server {
  job_gc_interval = "1s", job_gc_threshold = "2s", eval_gc_threshold = "2s", batch_eval_gc_threshold = "2s"
  raft_snapshot_interval = "5s", raft_snapshot_threshold = 256, raft_trailing_logs = 256, event_buffer_size = 64
}` + "\n"
	forgetfulClient = `enable_debug = true
client { gc_interval = "1s" }` + "\n"
)

// churnJobs take turns. Between them they use most of what a task can hold open.
var churnJobs = []job{
	{script: "echo done"},
	{script: "exit 1", inGroup: "restart { attempts = 0 }\nreschedule { attempts = 0 }"},
	{script: "cat local/in", inTask: `identity { env = true }
template {
  data        = "{{ range nomadVarList }}{{ . }}{{ end }}"
  destination = "local/in"
}`},
	{script: "sleep 0.3", inGroup: `network {
  port "http" {}
}
service {
  name = "brief"
  port = "http"
  check {
    type     = "tcp"
    interval = "1s"
    timeout  = "1s"
  }
}`},
}

// gauges are what must stay flat, each with how far it may rise for reasons other than a leak.
var gauges = []struct {
	name  string
	slack int64
	read  func(*agent) int64
}{
	{"live heap KiB", 1 << 10, func(a *agent) int64 { return a.profiled("heap?gc=1&debug=1", `# HeapAlloc = (\d+)`) >> 10 }},
	{"resident MiB", 32, func(a *agent) int64 { // the runtime hands memory back in its own time
		memory, err := a.process().MemoryInfo()
		check(a.t, err)
		return int64(memory.RSS >> 20)
	}},
	{"goroutines", 16, func(a *agent) int64 { return a.profiled("goroutine?debug=1", `total (\d+)`) }},
	{"open files", 8, func(a *agent) int64 {
		n, err := a.process().NumFDs()
		check(a.t, err)
		return int64(n)
	}},
	{"Raft MiB", 72, func(a *agent) int64 { return diskUse(a.raftDir(), "") >> 20 }}, // the log comes in files of 64 MiB
	{"other disk KiB", 512, func(a *agent) int64 { return diskUse(a.dataDir(), a.raftDir()) >> 10 }},
}

func TestChurnEndsFlat(t *testing.T) {
	if *churnFor == 0 {
		t.Skip("run it with make churn")
	}
	const phases, warmUp = 6, 2
	c := planCluster(t, 3, forgetfulServer+"server { raft_multiplier = 10 }\n").start()
	server, _ := c.awaitLeader()
	server.bootstrapACL()
	token := server.mintJoinToken("-uses", "2", "default")
	clients := []*agent{server.planClient("c1", token, forgetfulClient).launch(), server.planClient("c2", token, forgetfulClient).launch()}
	server.cli("operator", "scheduler", "set-config", "-scheduler-algorithm", "spread")
	server.awaitNodes(len(clients))
	agents := slices.Concat(c.servers, clients)

	var shapes []*api.Job
	for _, j := range churnJobs {
		j.name, j.kind, j.count = "shape", "batch", 2
		shapes = append(shapes, server.parse(j))
	}
	readings := map[[2]string][]int64{}
	jobs := 0
	for phase := range phases {
		turn := time.Tick(time.Second / time.Duration(*churnRate))
		for end := time.Now().Add(*churnFor / phases); (<-turn).Before(end); jobs++ {
			via := agents[jobs%len(agents)]
			via.token = server.token
			via.churn(*shapes[jobs%len(shapes)], fmt.Sprint("job-", jobs))
		}
		await(server, "/v1/jobs", func(left []api.JobListStub) bool { return len(left) == 0 })
		for _, client := range clients {
			client.awaitNoAllocDirs()
		}
		t.Logf("phase %d: %d jobs have run and been collected", phase+1, jobs)
		// A snapshot empties the cache of the log, which otherwise holds anything up to 2 MiB.
		for _, s := range c.servers {
			s.token = server.token
			await(s, "/v1/operator/snapshot?stale", func([]byte) bool { return true })
		}
		for _, a := range agents {
			a.token = server.token
			for _, g := range gauges {
				readings[[2]string{a.name, g.name}] = append(readings[[2]string{a.name, g.name}], g.read(a))
			}
		}
	}

	table := tabwriter.NewWriter(t.Output(), 0, 0, 2, ' ', 0)
	for _, g := range gauges {
		for _, a := range agents {
			r := readings[[2]string{a.name, g.name}]
			fmt.Fprintf(table, "%s\t%s\t%v\n", g.name, a.name, r)
			if warm, last := r[warmUp-1], r[phases-1]; last > warm+g.slack {
				t.Errorf("%s of %s rose from %d to %d", g.name, a.name, warm, last)
			}
		}
	}
	check(t, table.Flush())
}

// parse returns the job as the API takes it.
func (a *agent) parse(j job) *api.Job {
	a.t.Helper()
	var request api.JobRegisterRequest
	check(a.t, json.Unmarshal([]byte(a.cli("job", "run", "-output", j.file(a))), &request))
	return request.Job
}

// churn submits a job with a long source file, so that the run writes more log than one file holds.
func (a *agent) churn(j api.Job, id string) {
	a.t.Helper()
	j.ID, j.Name = &id, &id
	source := &api.JobSubmission{Format: "hcl2", Source: strings.Repeat("# "+rand.Text()+"\n", 2000)}
	poll(a.t, func() error { // on a busy machine a connection may time out
		_, err := a.call(http.MethodPut, "/v1/jobs", api.JobRegisterRequest{Job: &j, Submission: source}, nil)
		return err
	})
}

func (a *agent) awaitNoAllocDirs() {
	a.t.Helper()
	poll(a.t, func() error {
		left, err := os.ReadDir(filepath.Join(a.dataDir(), "alloc"))
		if len(left) > 0 {
			return fmt.Errorf("%s keeps the folders %v", a.name, left)
		}
		return err
	})
}

func (a *agent) process() *process.Process { return &process.Process{Pid: int32(a.cmd.Process.Pid)} }

func (a *agent) raftDir() string { return filepath.Join(a.dataDir(), "server", "raft") }

// profiled returns a number from one of the agent's profiles. It asks twice, since a
// sync.Pool is emptied only by the second collection.
func (a *agent) profiled(profile, pattern string) int64 {
	a.t.Helper()
	var text []byte
	for range 2 {
		text = await(a, "/debug/pprof/"+profile, func([]byte) bool { return true })
	}
	n, err := strconv.ParseInt(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 10, 64)
	check(a.t, err)
	return n
}

// diskUse returns the bytes that the files under dir take, but for those under except.
func diskUse(dir, except string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // what has just gone takes none
		var stat syscall.Stat_t
		if path == except {
			return fs.SkipDir
		} else if syscall.Lstat(path, &stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}
