package command

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// submitIndex is where the fake commits the job, as version 1.
const submitIndex = 10

type allocs = []*api.AllocationListStub

// moment is the state of the job "j" at one time.
type moment struct {
	allocs allocs
	evals  []*api.Evaluation
	edit   func(*api.Job)
}

// replay serves the moments in turn, moving on each time that the follower has
// read one. Blocking queries answer while there is a next, and after that never.
func replay(t *testing.T, kind string, count int, moments []moment, atEnd func()) {
	var mu sync.Mutex
	now := func(r *http.Request, advance bool) moment {
		mu.Lock()
		m, last := moments[0], len(moments) == 1
		if advance && !last && r.FormValue("wait") == "" {
			moments = moments[1:]
		}
		mu.Unlock()
		if last && r.FormValue("index") != "" {
			atEnd()
			<-r.Context().Done()
		}
		return m
	}
	first := &api.Evaluation{ID: "eval", Status: api.EvalStatusComplete}
	if evals := moments[0].evals; len(evals) > 0 {
		first = evals[0]
	}
	job := func(m moment) *api.Job {
		job := &api.Job{Type: &kind, Version: new(uint64(1)), JobModifyIndex: new(uint64(submitIndex)), TaskGroups: []*api.TaskGroup{{Count: &count}}}
		if m.edit != nil {
			m.edit(job)
		}
		return job
	}
	submitted := api.JobRegisterResponse{EvalID: "eval", EvalCreateIndex: submitIndex, JobModifyIndex: *job(moments[0]).JobModifyIndex}
	serve(t, routes{
		"PUT /v1/jobs":              always(submitted),
		"GET /v1/evaluation/eval":   always(first),
		"GET /v1/nodes":             always([]api.NodeListStub{{ID: "ineligible"}}),
		"GET /v1/job/j":             func(r *http.Request) any { return job(now(r, false)) },
		"GET /v1/job/j/evaluations": func(r *http.Request) any { return now(r, false).evals },
		"GET /v1/job/j/allocations": func(r *http.Request) any { return now(r, true).allocs },
		"GET /v1/job/j/summary": func(r *http.Request) any {
			return api.JobSummary{Summary: map[string]api.TaskGroupSummary{"g": {Running: len(now(r, false).allocs)}}}
		},
	})
}

// alloc makes a copy of the job. Version 0 is from before the submission.
func alloc(index int, version uint64, status string, events ...string) *api.AllocationListStub {
	task := &api.TaskState{State: status}
	for _, event := range events {
		task.Events = append(task.Events, &api.TaskEvent{Type: event})
	}
	return &api.AllocationListStub{
		ID: fmt.Sprintf("v%d-%d", version, index), Name: fmt.Sprint(index), Namespace: "team", JobVersion: version, CreateIndex: submitIndex + version*2 - 1,
		DesiredStatus: "run", ClientStatus: status, TaskStates: map[string]*api.TaskState{"main": task},
	}
}

func with(a *api.AllocationListStub, edit func(*api.AllocationListStub)) *api.AllocationListStub {
	edit(a)
	return a
}

func TestRunFollowsTheJob(t *testing.T) {
	unplaced := func(m api.AllocationMetric) []*api.Evaluation {
		return []*api.Evaluation{{ID: "eval", CreateIndex: submitIndex, Status: "complete", BlockedEval: "later", FailedTGAllocs: map[string]*api.AllocationMetric{"g": &m}}}
	}
	var many allocs
	for i := range largeJob + 1 {
		many = append(many, alloc(i, 1, "running"))
	}
	starting := moment{allocs: allocs{alloc(0, 1, "pending")}}
	updating := moment{allocs: allocs{alloc(0, 1, "running"), alloc(1, 0, "running")}}
	crash := []string{api.TaskStarted, api.TaskTerminated, api.TaskRestarting}

	for _, test := range []struct {
		name, kind string
		count      int
		moments    []moment
		status     int
		want       []string
	}{
		{"finishes", "batch", 1, []moment{starting, {allocs: allocs{alloc(0, 1, "complete")}}},
			0, []string{`Allocation "v1-0" created`, "1 starting", "is complete"}},
		{"rolls out", "service", 2, []moment{updating, {allocs: allocs{alloc(0, 1, "running"), alloc(1, 1, "running")}}},
			0, []string{"1 still to be updated", "running at version 1: 2 running"}},
		{"is large", "service", len(many), []moment{{allocs: many}}, 0, []string{"201 allocations created", "201 running"}},
		{"is large and new, so is not listed", "service", len(many), []moment{{allocs: many, edit: func(j *api.Job) { *j.Version = 0 }}},
			0, []string{"running at version 0: 201 running"}},
		{"is unchanged, and crashed long ago", "service", 1, []moment{{
			allocs: allocs{alloc(0, 0, "running", append(crash, api.TaskStarted)...)},
			edit:   func(j *api.Job) { *j.Version, *j.JobModifyIndex = 0, 5 },
		}}, 0, []string{"is unchanged"}},
		{"has no copies", "service", 0, []moment{{}}, 0, []string{"count of 0"}},
		{"matches no node", "system", 1, []moment{{}}, 0, []string{"matches no node"}},
		{"stays old on an ineligible node", "system", 1, []moment{{
			allocs: allocs{with(alloc(0, 0, "running"), func(a *api.AllocationListStub) { a.NodeID = "ineligible" })},
		}}, 0, []string{"1 not updated on an ineligible node"}},
		{"is restarted by hand", "batch", 1, []moment{
			{allocs: allocs{alloc(0, 1, "pending", api.TaskStarted, api.TaskRestartSignal, api.TaskTerminated, api.TaskRestarting)}},
			{allocs: allocs{alloc(0, 1, "complete")}},
		}, 0, []string{"is complete"}},

		{"has an empty pool", "service", 2, []moment{{evals: unplaced(api.AllocationMetric{NodePool: "gpu", CoalescedFailures: 1})}},
			2, []string{"failed to place 2 allocations", `node pool "gpu" has no ready`, "waiting for additional capacity"}},
		{"lacks its driver", "service", 1, []moment{{evals: unplaced(api.AllocationMetric{ConstraintFiltered: map[string]int{"missing driver raw_exec": 1}})}},
			2, []string{"enabled = true"}},
		{"is blocked in a later step", "service", 2, []moment{updating, {
			allocs: updating.allocs, evals: unplaced(api.AllocationMetric{NodesEvaluated: 3, DimensionExhausted: map[string]int{"memory": 3}}),
		}}, 2, []string{`Dimension "memory" exhausted on 3 nodes`}},

		{"runs for a moment", "service", 1, []moment{{allocs: allocs{alloc(0, 1, "running")}}, {allocs: allocs{alloc(0, 1, "pending", crash...)}}},
			1, []string{"Terminated", "drover alloc logs -stderr -namespace team v1-0 main", "is failing"}},
		{"is no service", "service", 1, []moment{{allocs: allocs{with(alloc(0, 1, "pending", crash...), func(a *api.AllocationListStub) {
			a.TaskStates["main"].Events[1].Details = map[string]string{"exit_code": "0", "signal": "0"}
		})}}}, 1, []string{`needs type = "batch"`}},
		{"halts", "service", 2, []moment{updating, {allocs: allocs{
			with(alloc(0, 1, "running"), func(a *api.AllocationListStub) { a.DeploymentStatus = &api.AllocDeploymentStatus{Healthy: new(false)} }),
		}}}, 1, []string{"update has halted"}},
		{"stays short", "service", 2, []moment{{allocs: allocs{alloc(0, 1, "running")}}}, 1, []string{"only 1 of its 2"}},
		{"is superseded", "service", 1, []moment{starting, {edit: func(j *api.Job) { *j.Version, *j.JobModifyIndex = 2, 20 }}},
			1, []string{"now at version 2"}},
		{"is stopped", "service", 1, []moment{starting, {edit: func(j *api.Job) { j.Stop, *j.JobModifyIndex = new(true), 20 }}},
			1, []string{"stopped by someone else"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			replay(t, test.kind, test.count, test.moments, func() {})
			run(t.Context(), `job "j" {}`, "run", "-").expect(t, test.status, test.want...)
		})
	}

	t.Run("is interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		replay(t, "service", 1, []moment{starting}, interrupt)
		run(ctx, `job "j" {}`, "run", "-").expect(t, exitInterrupted, `Job "j" goes on`)
	})
}
