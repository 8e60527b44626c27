package state

import (
	"reflect"
	"testing"

	"drover/internal/model"
)

func TestTwinsApplyAsTheirEntriesDo(t *testing.T) {
	c := newCluster(t)
	c.addNode(node1)
	do := func(command Command) {
		t.Helper()
		sent, err := decode(Encode(command))
		check(t, err)
		c.do(command)
		if kept, _ := decode(Encode(command)); Twin(command) == nil || !reflect.DeepEqual(sent, kept) {
			t.Errorf("%T has no twin, or applying that has changed it to %+v", command, kept)
		}
	}
	do(&RegisterJob{Job: fullJob(web, "source"), Eval: id(10), Submission: &Submission{Source: "text"}})
	plan := c.plan(web, nil, Placement{ID: id(20), Node: node1, Ports: []uint16{80}, Canary: true, Health: model.HealthAwaited})
	plan.Evals = []*model.Evaluation{new(*c.Snapshot().Eval(id(10)))}
	plan.Evals[0].Status = model.EvalComplete
	plan.Deployment = &model.Deployment{ID: id(30), Status: model.DeploymentRunning, Groups: []model.DeploymentGroup{{Name: "g", Desired: 2, DesiredCanaries: 1}}}
	do(plan)
	// Whether a report is news tells an empty list from none, so the log must too.
	for _, service := range []model.Instance{{}, {Tags: []string{}}, {Meta: map[string]string{}}, {}, {}} {
		running := report(node1, id(20), model.AllocRunning)
		running.Reports[0].Updates[0].Services = []model.Instance{service}
		do(running)
	}

	follower := New()
	for i, entry := range c.log {
		check(t, follower.Apply(uint64(firstIndex+i), entry))
	}
	if ours, theirs := dump(t, c.Snapshot()), dump(t, follower.Publish().After); ours != theirs {
		t.Errorf("the leader has\n%s\nand its follower\n%s", ours, theirs)
	}
}
