package runner

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/client/internal/leadertest"
	"drover/client/localstate"
	"drover/client/network"
	"drover/client/taskapi"
	"drover/drivers"
	"drover/internal/model"
	"drover/internal/wire"
)

// scripted is an isolating driver that runs nothing. Its tasks end as the test says.
type scripted struct {
	drivers.Driver
	started   chan drivers.Task
	pulling   bool // a start lasts until it is cancelled
	exits     chan drivers.Exit
	destroyed sync.Map
	asked     chan struct{} // a run's Signal and Usage send twice, so they hang until the test lets go
}

func (*scripted) Isolated() bool                     { return true }
func (*scripted) Attach(string) (drivers.Run, error) { return nil, drivers.ErrNoRun }

func (d *scripted) Destroy(stateDir string) error {
	d.destroyed.Store(stateDir, true)
	return nil
}

func (d *scripted) Start(ctx context.Context, task drivers.Task) (drivers.Run, error) {
	d.started <- task
	if d.pulling {
		task.Progress("Downloading image")
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return scriptedRun{at: model.Now(), exits: d.exits, asked: d.asked}, nil
}

type scriptedRun struct {
	drivers.Run
	at    model.Time
	exits chan drivers.Exit
	asked chan struct{}
}

func (r scriptedRun) Usage() (drivers.Usage, error) { return drivers.Usage{}, r.Signal(0) }

func (r scriptedRun) Signal(syscall.Signal) error {
	r.asked <- struct{}{}
	r.asked <- struct{}{}
	return nil
}

func (r scriptedRun) StartedAt() model.Time              { return r.at }
func (r scriptedRun) Wait() drivers.Exit                 { return <-r.exits }
func (r scriptedRun) Stop(syscall.Signal, time.Duration) { r.exits <- drivers.Exit{} }

// bench is one allocation of one task, on a node with two volumes.
type bench struct {
	*testing.T
	*scripted
	record  localstate.Alloc
	alloc   *Alloc
	reports chan model.AllocUpdate
}

func newBench(t *testing.T, task *model.Task) *bench {
	task.Name, task.Driver, task.Restart.Fail = "main", "scripted", true
	return &bench{
		T: t, scripted: &scripted{started: make(chan drivers.Task, 1), exits: make(chan drivers.Exit, 2)},
		record:  localstate.Alloc{ID: model.NewID(), Job: leadertest.NewAlloc(model.Service, task).Job},
		reports: make(chan model.AllocUpdate, 100),
	}
}

func (b *bench) start() *bench {
	node := model.NodeFacts{NodeInfo: &model.NodeInfo{
		HostVolumes: map[string]model.HostVolume{"certs": {Path: "/srv/certs", ReadOnly: true}, "data": {Path: "/srv/data"}},
	}}
	log := slog.New(slog.DiscardHandler)
	b.alloc = New(&Host{
		Drivers: map[string]drivers.Driver{"scripted": b.scripted}, AllocDir: b.TempDir(), RunDir: b.TempDir(),
		Inherited: map[string]string{"AGENTS": "own"}, Log: log, API: taskapi.New(nil, log), Networks: network.New(network.Config{}, b.TempDir()),
		Facts: func() model.NodeFacts { return node }, Save: func(*localstate.Alloc) {}, Finished: func() {},
		Report: func(update model.AllocUpdate) { b.reports <- update },
	}, b.record)
	b.Cleanup(func() {
		b.alloc.Close(true)
		b.alloc.Wait()
	})
	b.alloc.Admit()
	return b
}

// await returns the task's events from the next report with a status.
func (b *bench) await(status model.AllocStatus) []model.TaskEvent {
	for {
		if update := leadertest.Receive(b, b.reports, "a report"); update.Status == status {
			tasks, _ := update.Tasks.Unpack()
			return tasks[0].Events
		}
	}
}

func TestWhatAnIsolatedTaskIsGiven(t *testing.T) {
	b := newBench(t, &model.Task{Cores: 1, Mounts: []model.Mount{
		{Volume: "certs", Destination: "${NOMAD_TASK_NAME}/../../certs"}, {Volume: "asked", Destination: "/a"},
		{Volume: "data", Destination: "/b", ReadOnly: true}, {Volume: "data", Destination: "/c"},
	}})
	b.record.Hardware = &model.Hardware{Cores: []uint16{3}}
	b.record.Group().Volumes = []model.Volume{{Name: "asked", Source: "data", ReadOnly: true}, {Name: "certs", Source: "certs"}, {Name: "data", Source: "data"}}
	task := leadertest.Receive(t, b.start().started, "the start")

	if diff := cmp.Diff([]drivers.Mount{
		{Source: "/srv/certs", Destination: "/certs", ReadOnly: true}, {Source: "/srv/data", Destination: "/a", ReadOnly: true},
		{Source: "/srv/data", Destination: "/b", ReadOnly: true}, {Source: "/srv/data", Destination: "/c"},
	}, task.Mounts); diff != "" {
		t.Error(diff)
	}
	if got := task.Expand("${AGENTS} ${NOMAD_TASK_DIR}"); got != "${AGENTS} /local" || !cmp.Equal(task.Cores, []uint16{3}) {
		t.Errorf("the task sees %q and has cores %v", got, task.Cores)
	}
}

func TestWhatTheNodeDoesNotOfferIsRefused(t *testing.T) {
	for want, change := range map[string]func(*model.Group){
		"no other driver": func(g *model.Group) { g.Tasks[0].Driver = "other" },
		`no host volume "etc"`: func(g *model.Group) {
			g.Volumes, g.Tasks[0].Mounts = []model.Volume{{Name: "v", Source: "etc"}}, []model.Mount{{Volume: "v"}}
		},
		`no host network "public"`: func(g *model.Group) { g.Ports = []model.Port{{HostNetwork: "public"}} },
	} {
		b := newBench(t, &model.Task{})
		b.record.Ports = []uint16{20000}
		change(b.record.Group())
		if events := b.start().await(model.AllocFailed); !strings.Contains(events[2].Message, want) || len(b.started) > 0 {
			t.Errorf("the events are %+v, want %q", events, want)
		}
	}
}

func TestASlowStartIsReportedAndCancelled(t *testing.T) {
	b := newBench(t, &model.Task{})
	b.pulling = true
	if events := b.start().await(model.AllocPending); events[len(events)-1].Message != "Downloading image" {
		t.Errorf("the first report has %+v", events)
	}
	b.alloc.Assign(wire.Assigned{Stop: true}, nil)
	if events := b.await(model.AllocComplete); events[len(events)-1].Type != model.EventKilled {
		t.Errorf("the last report has %+v", events)
	}
}

func TestOutOfMemory(t *testing.T) {
	b := newBench(t, &model.Task{}).start()
	b.exits <- drivers.Exit{Code: 137, Signal: 9, OOM: true}
	if exit := b.await(model.AllocFailed)[3]; !exit.OOM || exit.Message != `Exit Code: 137, Signal: 9, Exit Message: "OOM Killed"` {
		t.Errorf("the exit is %+v", exit)
	}
	err := b.alloc.Collect(func() error { return nil })
	if _, destroyed := b.destroyed.Load((<-b.started).StateDir); err != nil || !destroyed {
		t.Errorf("collecting it: %v; destroyed: %v", err, destroyed)
	}
}

// The node looks at every allocation before it starts any.
func TestASlowDriverHoldsNoLock(t *testing.T) {
	b := newBench(t, &model.Task{})
	b.asked = make(chan struct{})
	b.start().await(model.AllocRunning)
	for _, call := range []func(){func() { _, _ = b.alloc.Usage() }, func() { _ = b.alloc.Signal("", syscall.SIGHUP) }} {
		go call()
		<-b.asked
		if b.alloc.View().Status != model.AllocRunning {
			t.Error("it is not running")
		}
		<-b.asked
	}
}

func TestReferencesCannotFillTheAgentsMemory(t *testing.T) {
	b := newBench(t, &model.Task{
		Meta: map[string]string{"m": strings.Repeat("x", 4000)},
		Env:  map[string]string{"A": strings.Repeat("${NOMAD_META_m}", 200), "B": strings.Repeat("${A}", 200)},
	})
	if events := b.start().await(model.AllocFailed); !strings.Contains(events[2].Message, "more than 16 MiB") || len(b.started) > 0 {
		t.Errorf("the events are %.300v", events)
	}
}
