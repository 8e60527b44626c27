package client_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/client/fingerprint"
	"drover/client/internal/leadertest"
	"drover/internal/model"
)

func TestStartAndStop(t *testing.T) {
	t.Setenv("DROVER_TOKEN", "secret")
	alloc := service(`echo ${node.unique.name} $NOMAD_REGION $NOMAD_ADDR_http "[$DROVER_TOKEN]" $(cd .. && echo */*); exec sleep 600`)
	alloc.Job.Groups[0].Ports, alloc.Ports = []model.Port{{Label: "http"}}, []uint16{20001}
	h := newHarness(t).start(alloc)

	h.Await(alloc, model.AllocRunning)
	if reports := h.Reports[alloc.ID]; len(reports) != 1 || !reports[0].Ready {
		t.Errorf("a start was reported as %+v, want once and ready", reports)
	}
	h.awaitOutput(alloc, "n1 global 127.0.0.1:20001 [] alloc/data alloc/logs alloc/tmp main/local main/secrets main/tmp\n")
	if info := h.Hello.Info; h.Hello.Node != h.client.NodeID() || info.Total.CPU == 0 || info.Attributes["driver.raw_exec"] != "1" {
		t.Errorf("the node introduced itself as %v, %+v", h.Hello.Node, info)
	}

	h.Assign(alloc.Stopped())
	h.wantEvents(h.Await(alloc, model.AllocComplete)[0], "Received, Task Setup, Started, Killing, Terminated, Killed")
	h.Remove(alloc.ID)
	h.eventually("the folder to go", func() bool { return !h.exists(alloc) })
}

func TestOutcomes(t *testing.T) {
	retried := batch("echo run; exit 3")
	retried.Job.Groups[0].Tasks[0].Restart = model.Restart{Attempts: 1, Interval: time.Hour, Delay: time.Millisecond, Fail: true}
	missing := batch("")
	missing.Job.Groups[0].Tasks[0].RawExec.Command = "/nothing"
	const started = "Received, Task Setup, Started, "
	h := newHarness(t).start()
	for _, c := range []struct {
		alloc  leadertest.Alloc
		status model.AllocStatus
		events string
	}{
		{batch("true"), model.AllocComplete, started + "Terminated"},
		{service("true"), model.AllocFailed, started + "Terminated, Not Restarting"},
		{retried, model.AllocFailed, started + "Terminated, Restarting, Started, Terminated, Not Restarting"},
		{missing, model.AllocFailed, "Received, Task Setup, Driver Failure, Not Restarting"},
		{batch("true").Stopped(), model.AllocComplete, "Received, Killed"},
		{leadertest.NewAlloc(model.Batch, shell("..", "true")), model.AllocFailed, "Received, Task Setup, Setup Failure"},
		{
			leadertest.NewAlloc(model.Batch, shell("main", "exec sleep 600"), shell("other", "exit 1")),
			model.AllocFailed, started + "Sibling Task Failed, Killing, Terminated, Killed",
		},
	} {
		h.wantEvents(h.Assign(c.alloc).Await(c.alloc, c.status)[0], c.events)
	}
	h.wantOutput(retried, "run\nrun\n")
}

func TestUpdateInPlace(t *testing.T) {
	alloc := service("trap '' INT; trap 'echo got USR1' USR1; echo run; " + idle)
	h := newHarness(t).start(alloc)
	h.awaitOutput(alloc, "run\n")

	task := alloc.Job.Groups[0].Tasks[0]
	task.KillSignal, task.KillTimeout = "SIGUSR1", 500*time.Millisecond
	h.Assign(alloc).Assign(alloc.Stopped())
	if state := h.Await(alloc, model.AllocComplete)[0]; state.Restarts != 0 {
		t.Errorf("the task is %+v, want no restart", state)
	}
	h.wantOutput(alloc, "run\ngot USR1\n")
}

func TestWaitsForWhatIsExiting(t *testing.T) {
	for name, conflict := range map[string]func(old, next *leadertest.Alloc){
		"previous": func(old, next *leadertest.Alloc) { next.Previous = old.ID },
		"port": func(old, next *leadertest.Alloc) {
			for _, alloc := range []*leadertest.Alloc{old, next} {
				alloc.Job.Groups[0].Ports, alloc.Ports = []model.Port{{Label: "db", Static: 5432}}, []uint16{5432}
			}
		},
		"memory": func(old, next *leadertest.Alloc) {
			old.Job.Groups[0].Resources.MemoryMB, next.Job.Groups[0].Resources.MemoryMB = 600, 600
		},
	} {
		t.Run(name, func(t *testing.T) {
			old, next, unrelated := service("trap '' INT; echo run; "+untilGo), service(idle), service(idle)
			conflict(&old, &next)
			h := newHarness(t).start(old)
			h.awaitOutput(old, "run\n")

			h.Assign(next, old.Stopped(), unrelated).Await(unrelated, model.AllocRunning)
			if events := h.Await(next, model.AllocPending)[0].Events; !strings.HasPrefix(events[len(events)-1].Message, "Waiting for") {
				t.Errorf("the events do not say why it waits: %+v", events)
			}
			h.letGo(old)
			exited := h.Await(old, model.AllocComplete)[0].FinishedAt
			if started := h.Await(next, model.AllocRunning)[0].StartedAt; started < exited {
				t.Errorf("it started at %v, before the other exited at %v", started, exited)
			}
		})
	}
}

func TestStopsWithoutServers(t *testing.T) {
	const script = "trap 'echo stopped; exit' INT; echo run; " + idle
	limited, unlimited := batch(script), batch(script)
	limited.Job.Groups[0].Disconnect.StopAfter = 10 * time.Millisecond
	h := newHarness(t).start(limited, unlimited)
	h.awaitOutput(limited, "run\n")

	h.leader.HangUp()
	h.awaitOutput(limited, "run\nstopped\n")
	h.Session = h.leader.Accept().Assign(limited, unlimited)
	h.Await(limited, model.AllocFailed)
	h.Await(unlimited, model.AllocRunning)
}

func TestOldestFilesAreCollected(t *testing.T) {
	h := newHarness(t)
	h.config.GCMaxAllocs = 2
	running, older, newer := service(idle), batch("echo run"), batch("echo run")
	h.start(running, older).Await(older, model.AllocComplete)
	h.Assign(newer).Await(newer, model.AllocComplete)
	h.eventually("the oldest folder to go", func() bool { return !h.exists(older) })

	// The servers never heard, so it is reported again and not run again.
	h.stop()
	h.start(running, older, newer).Await(older, model.AllocComplete)
	if h.exists(older) || !h.exists(newer) || !h.exists(running) {
		t.Errorf("folders exist: older %v, newer %v, running %v", h.exists(older), h.exists(newer), h.exists(running))
	}

	h.stop()
	h.config.GCDiskUsagePercent, h.config.GCInterval = 1e-9, time.Millisecond
	h.start(running, older, newer)
	h.eventually("a full disk to be cleared", func() bool { return !h.exists(newer) && h.exists(running) })
}

// BenchmarkStart measures from an assignment leaving the leader to the report that
// it runs: on a node at rest, and on one that has only just started another task.
func BenchmarkStart(b *testing.B) {
	for name, rest := range map[string]time.Duration{"rested": 100 * time.Millisecond, "busy": 0} {
		b.Run(name, func(b *testing.B) {
			h := newHarness(b).start()
			var took []time.Duration
			for b.Loop() {
				time.Sleep(rest)
				alloc := service("")
				alloc.Job.Groups[0].Tasks[0].RawExec = &model.RawExec{Command: "/bin/sleep", Args: []string{"600"}}
				sent := time.Now()
				h.Assign(alloc).Await(alloc, model.AllocRunning)
				took = append(took, time.Since(sent))
				h.Assign(alloc.Stopped()).Await(alloc, model.AllocComplete)
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1e3, "median-ms")
		})
	}
}

func TestOthersLeaveReservedCoresAndReturn(t *testing.T) {
	cores, _ := fingerprint.UsableCores()
	if len(cores) < 2 {
		t.Skip("needs two cores")
	}
	const script = "while :; do nproc > ../next; mv ../next ../cores; sleep 0.01; done"
	sharing, owning := service(script), service(script)
	owning.Job.Groups[0].Tasks[0].Cores, owning.Hardware = 1, &model.Hardware{Cores: cores[:1]}
	h := newHarness(t).start(sharing)
	awaitCores := func(alloc leadertest.Alloc, n int) {
		h.eventually(fmt.Sprint(n, " cores"), func() bool {
			text, _ := os.ReadFile(h.path(alloc, "cores"))
			return string(text) == fmt.Sprintln(n)
		})
	}
	awaitCores(sharing, len(cores))
	h.Assign(owning)
	awaitCores(owning, 1)
	awaitCores(sharing, len(cores)-1)
	h.Assign(owning.Stopped())
	awaitCores(sharing, len(cores))
}
