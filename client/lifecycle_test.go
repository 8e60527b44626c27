package client_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"drover/client/internal/leadertest"
	"drover/internal/model"
)

// note writes a word in the allocation's diary.
func note(word string) string { return "echo " + word + " >> ../diary; " }

// once waits until the diary has a word.
func once(word string) string { return "until grep -qs " + word + " ../diary; do sleep 0.01; done; " }

// lingering is a task that notes its start, and notes its end a moment after it is told to stop.
func lingering(name string) *model.Task {
	return shell(name, "trap 'sleep 0.05; "+note("-"+name)+"exit' INT; "+note("+"+name)+idle)
}

func hooked(hook model.Hook, sidecar bool, task *model.Task) *model.Task {
	task.Hook, task.Sidecar = hook, sidecar
	return task
}

func (h *harness) diary(alloc leadertest.Alloc) string {
	text, _ := os.ReadFile(h.path(alloc, "diary"))
	return strings.Join(strings.Fields(string(text)), " ")
}

func (h *harness) awaitDiary(alloc leadertest.Alloc, want string) {
	h.Helper()
	h.eventually("the diary to be "+want, func() bool { return h.diary(alloc) == want })
}

func isReady(update model.AllocUpdate) bool { return update.Ready }

func TestLifecycle(t *testing.T) {
	leader := shell("leader", once("+main")+note("leader"))
	leader.Leader = true
	cleanup := hooked(model.Poststop, false, shell("cleanup", note("cleanup")))
	h := newHarness(t).start()
	for name, c := range map[string]struct {
		tasks  []*model.Task
		status model.AllocStatus
		diary  string
		events string // of the first task, after its setup
	}{
		"in order": {[]*model.Task{
			hooked(model.Prestart, true, lingering("side")), cleanup,
			shell("main", note("main")+once("after")),
			hooked(model.Poststart, false, shell("after", once("main")+note("after"))),
			hooked(model.Prestart, false, shell("init", once("+side")+"sleep 0.05; "+note("init"))),
		}, model.AllocComplete, "+side init main after -side cleanup", "Task Setup, Started, Main Tasks Dead, Killing, Terminated, Killed"},
		"prestart fails": {[]*model.Task{
			shell("main", note("main")), hooked(model.Prestart, false, shell("init", "exit 1")), cleanup,
		}, model.AllocFailed, "cleanup", "Sibling Task Failed, Killed"},
		"poststop fails": {[]*model.Task{
			shell("main", note("main")), hooked(model.Poststop, false, shell("bad", "exit 1")), cleanup,
		}, model.AllocFailed, "main cleanup", "Task Setup, Started, Terminated"},
		"a sidecar may not finish": {[]*model.Task{
			hooked(model.Prestart, true, shell("side", once("+main"))), lingering("main"),
		}, model.AllocFailed, "+main -main", "Task Setup, Started, Terminated, Not Restarting"},
		"leader": {[]*model.Task{lingering("main"), leader},
			model.AllocComplete, "+main leader -main", "Task Setup, Started, Leader Task Dead, Killing, Terminated, Killed"},
	} {
		alloc := leadertest.NewAlloc(model.Batch, c.tasks...)
		h.wantEvents(h.Assign(alloc).Await(alloc, c.status)[0], "Received, "+c.events)
		if got := h.diary(alloc); got != c.diary {
			t.Errorf("%s: the diary is %q, want %q", name, got, c.diary)
		}
	}
}

func TestStopsLeaderFirstAndSidecarsLastAcrossARestartOfTheAgent(t *testing.T) {
	side, leader, main := hooked(model.Prestart, true, lingering("side")), lingering("leader"), lingering("main")
	leader.Leader = true
	alloc := leadertest.NewAlloc(model.Service, side, main, leader,
		hooked(model.Prestart, false, shell("init", note("+init"))), hooked(model.Poststop, false, shell("cleanup", note("cleanup"))))
	h := newHarness(t).start(alloc)
	h.AwaitUpdate(alloc, isReady)
	h.eventually("all to be up", func() bool { return strings.Count(h.diary(alloc), "+") == 4 })
	up := h.diary(alloc)

	h.stop()
	h.start(alloc.Stopped()).Await(alloc, model.AllocComplete)
	if got, want := h.diary(alloc), up+" -leader -main -side cleanup"; got != want {
		t.Errorf("the diary is %q, want %q", got, want)
	}
}

func TestRestartingAllTasksKeepsTheirOrder(t *testing.T) {
	alloc := leadertest.NewAlloc(model.Service, shell("main", note("main")+idle),
		hooked(model.Prestart, false, shell("init", "sleep 0.05; "+note("init"))), hooked(model.Poststop, false, shell("cleanup", note("cleanup"))))
	h := newHarness(t).start(alloc)
	h.awaitDiary(alloc, "init main")
	h.AwaitUpdate(alloc, isReady)
	h.expect(alloc, `PUT allocation/@/restart {"AllTasks": true}`, 200, "")
	h.awaitDiary(alloc, "init main init main")

	// The servers have given it up, so nothing more of it may start.
	h.Remove(alloc.ID)
	h.eventually("the folder to go", func() bool { return !h.exists(alloc) })
}

func TestServicesLeaveBeforeTheShutdownDelay(t *testing.T) {
	for name, order := range map[string]func(*harness, leadertest.Alloc){
		"stop":    func(h *harness, alloc leadertest.Alloc) { h.Assign(alloc.Stopped()) },
		"restart": func(h *harness, alloc leadertest.Alloc) { h.expect(alloc, "PUT allocation/@/restart", 200, "") },
	} {
		t.Run(name, func(t *testing.T) {
			alloc := leadertest.NewAlloc(model.Service, lingering("main"))
			group := alloc.Job.Groups[0]
			group.ShutdownDelay, group.Tasks[0].ShutdownDelay = time.Hour, time.Minute
			group.Services = []model.ServiceSpec{{Name: "${NOMAD_JOB_ID}"}, {Name: "own", Task: "main"}}
			h := newHarness(t).start(alloc)
			h.AwaitUpdate(alloc, func(u model.AllocUpdate) bool { return len(u.Services) == 2 && u.Services[0].Name == "job" })
			h.awaitDiary(alloc, "+main")

			order(h, alloc)
			state := h.AwaitUpdate(alloc, func(u model.AllocUpdate) bool { return len(u.Services) == 0 })[0]
			if last := state.Events[len(state.Events)-1]; state.Phase != model.TaskRunning || !strings.Contains(last.Message, "shutdown_delay of 1h1m") {
				t.Errorf("when its services left, the task was %+v", state)
			}
			alloc.SkipDelay = true
			h.Assign(alloc.Stopped()).Await(alloc, model.AllocComplete)
		})
	}
}

func TestTheSignalFollowsTheShutdownDelay(t *testing.T) {
	alloc := service(idle)
	alloc.Job.Groups[0].Tasks[0].ShutdownDelay = 20 * time.Millisecond
	h := newHarness(t).start(alloc)
	h.Await(alloc, model.AllocRunning)
	h.wantEvents(h.Assign(alloc.Stopped()).Await(alloc, model.AllocComplete)[0],
		"Received, Task Setup, Started, Waiting for shutdown delay, Killing, Terminated, Killed")
}
