package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
)

const (
	floodNodes       = 1000
	floodConnections = 16
	floodSampling    = 3 * time.Second
	floodSamplePause = 10 * time.Millisecond
)

// startFleet starts a server with Raft on disk, and simulated nodes in another process.
func startFleet(t testing.TB, nodes int, flags ...string) *agent {
	t.Helper()
	a := startAgent(t, "server", noACL+withServer)
	await(a, "/v1/status/leader", func(address string) bool { return address != "" })
	a.background(append([]string{"operator", "simulate", "-nodes", strconv.Itoa(nodes)}, flags...)...).awaitOutput("joined pool")
	return a
}

// load returns a service job for simulated nodes, without deployments.
func load(namespace, id string, count int, resources api.Resources) *api.Job {
	task := api.NewTask("t", "raw_exec").SetConfig("command", "/bin/true")
	task.Resources = &resources
	j := api.NewServiceJob(id, id, "global", 50).AddTaskGroup(api.NewTaskGroup("g", count).AddTask(task))
	j.Namespace, j.Update = &namespace, &api.UpdateStrategy{MaxParallel: new(0)}
	return j
}

func small() api.Resources { return api.Resources{CPU: new(100), MemoryMB: new(128)} }

func (a *agent) send(j *api.Job) error {
	_, err := a.call(http.MethodPut, "/v1/jobs", api.JobRegisterRequest{Job: j}, nil)
	return err
}

// follow returns once all of a job is placed. It may run on any goroutine.
func (a *agent) follow(j *api.Job) error {
	return a.followUntil(j, func(g api.TaskGroupSummary) int { return g.Starting + g.Running })
}

func (a *agent) followRunning(j *api.Job) error {
	return a.followUntil(j, func(g api.TaskGroupSummary) int { return g.Running })
}

// followUntil returns once the job has its count of the allocations that count.
func (a *agent) followUntil(j *api.Job, count func(api.TaskGroupSummary) int) (err error) {
	for index, deadline := "0", time.Now().Add(patience); time.Now().Before(deadline); {
		var summary api.JobSummary
		path := fmt.Sprintf("/v1/job/%s/summary?namespace=%s&wait=5s&index=%s", *j.ID, *j.Namespace, index)
		if index, err = a.call(http.MethodGet, path, nil, &summary); err != nil {
			return err
		}
		if count(summary.Summary["g"]) >= *j.TaskGroups[0].Count {
			return nil
		}
	}
	return fmt.Errorf("job %s was never placed", *j.ID)
}

// flood is what the namespace noisy submits, from floodConnections at once.
type flood struct {
	name     string
	job      func(i int) *api.Job // nil: nothing
	jobs     int                  // in all; 0: until the end
	backlog  int                  // a connection waits for the last of so many to be placed; 0: never
	children int
	warmUp   time.Duration
}

func noisy(i, count int) *api.Job { return load("noisy", fmt.Sprint("j", i), count, small()) }

var floods = []flood{
	{name: "idle"},
	{name: "large", backlog: 8, job: func(i int) *api.Job { return noisy(i, 500) }},
	{name: "wide", backlog: 2, job: func(i int) *api.Job {
		return noisy(i, 500).Constrain(api.NewConstraint("", api.ConstraintDistinctHosts, "true"))
	}},
	{name: "tiny", backlog: 100, job: func(i int) *api.Job { return noisy(i, 1) }},
	{name: "unplaceable", job: func(i int) *api.Job {
		j := noisy(i, 1+i%20)
		j.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(300_000 + i)
		return j
	}},
	{name: "crashing", jobs: 200, warmUp: 6 * time.Second, job: func(i int) *api.Job {
		j := noisy(i, 50)
		g := j.TaskGroups[0]
		g.ReschedulePolicy = &api.ReschedulePolicy{Unlimited: new(true), Delay: new(5 * time.Second), DelayFunction: new("constant")}
		g.Tasks[0].Meta = map[string]string{"simulate_run_for": fmt.Sprint(1+i*25, "ms"), "simulate_exit_code": "1"}
		return j
	}},
	{name: "children", children: 100, backlog: 8, job: func(i int) *api.Job {
		return load(fmt.Sprint("noisy/c", i%100), fmt.Sprint("j", i), 500, small())
	}},
}

// pour is one connection's part of the flood.
func (f flood) pour(ctx context.Context, a *agent, sent *atomic.Int64) error {
	for own := 1; f.job != nil && ctx.Err() == nil; own++ {
		i := int(sent.Add(1))
		if f.jobs > 0 && i > f.jobs {
			break
		}
		j := f.job(i)
		err := a.send(j)
		if err == nil && f.backlog > 0 && own%f.backlog == 0 {
			err = a.follow(j)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkFlood times a quiet tenant's jobs from submission to placement, while another floods the server.
func BenchmarkFlood(b *testing.B) {
	for _, f := range floods {
		for dedicated := range 2 {
			b.Run(fmt.Sprintf("%s/dedicated=%d", f.name, dedicated), func(b *testing.B) { f.measure(b, dedicated) })
		}
	}
}

func (f flood) measure(b *testing.B, dedicated int) {
	a := startFleet(b, floodNodes)
	a.cli("namespace", "apply", writeFile(b, a.dir, "quiet.hcl", fmt.Sprintf("name = \"quiet\"\nscheduler { dedicated_workers = %d }", dedicated)))
	a.cli("namespace", "apply", "noisy")
	for i := range f.children {
		_, err := a.call(http.MethodPut, "/v1/namespace", api.Namespace{Name: fmt.Sprint("noisy/c", i)}, nil)
		check(b, err)
	}

	ctx, stop := context.WithCancel(b.Context())
	var connections sync.WaitGroup
	var sent atomic.Int64
	defer connections.Wait()
	defer stop()
	for range floodConnections {
		connections.Go(func() {
			if err := f.pour(ctx, a, &sent); err != nil {
				b.Error(err)
			}
		})
	}
	time.Sleep(f.warmUp)

	var waits []time.Duration
	for end := time.Now().Add(floodSampling); time.Now().Before(end); time.Sleep(floodSamplePause) {
		j, began := load("quiet", fmt.Sprint("j", len(waits)), 1, small()), time.Now()
		check(b, a.send(j))
		check(b, a.follow(j))
		waits = append(waits, time.Since(began))
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(float64(len(waits)), "samples")
}
