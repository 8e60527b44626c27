package state

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

// everyDeploymentCommand takes a job of its own through a success, a promotion and a revert.
func everyDeploymentCommand(c *cluster) {
	key, node := model.JobKey{Namespace: model.DefaultNamespace, ID: "deployed"}, id(200)
	c.addNode(node)
	deploy := func(version byte, canaries int) Steer {
		job := fullJob(key, string('a'+version))
		job.Groups[0].Ports, job.Groups[0].Resources.CPU = nil, 1
		c.do(&RegisterJob{Job: job, Eval: id(201 + version)})
		plan := c.plan(key, nil, Placement{ID: id(205 + version), Node: node, Health: model.HealthAwaited, Canary: canaries > 0})
		plan.Deployment = &model.Deployment{ID: id(210 + version), Status: model.DeploymentRunning, Groups: []model.DeploymentGroup{
			{Name: "g", Desired: 1, DesiredCanaries: canaries, AutoRevert: true, ProgressDeadline: time.Minute},
		}}
		c.do(plan)
		return Steer{Deployment: plan.Deployment.ID, Eval: id(215 + version)}
	}
	c.do(&SetAllocHealth{Steer: deploy(0, 0), Healthy: []model.ID{id(205)}})
	second := deploy(1, 1).Deployment
	c.do(&PauseDeployment{Steer{second, id(220)}, true}, &SetAllocHealth{Steer: Steer{second, id(221)}, Healthy: []model.ID{id(206)}},
		&PromoteDeployment{Steer{second, id(222)}, []string{"g"}}, &PauseDeployment{Steer{second, id(223)}, false})
	c.do(&FailDeployment{deploy(2, 1)}, &Collect{Deployments: []model.ID{id(210)}}, &StopAlloc{Alloc: id(205), Eval: id(224), NoShutdownDelay: true})
}

func TestDeploymentsSurviveASnapshot(t *testing.T) {
	c := newCluster(t)
	everyDeploymentCommand(c)
	var saved bytes.Buffer
	check(t, c.Snapshot().Save(&saved))
	restored, err := New().Restore(&saved)
	check(t, err)
	job := c.Snapshot().Job(model.JobKey{Namespace: model.DefaultNamespace, ID: "deployed"}).Job
	want := slices.Collect(c.Snapshot().JobDeployments(job))
	if diff := cmp.Diff(want, slices.Collect(restored.After.JobDeployments(job))); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	if len(want) != 2 || *want[0].RevertedTo != 1 || want[1].Status != model.DeploymentSuccessful || string(job.Source) != "b" {
		t.Errorf("the job has source %q after %+v", job.Source, want)
	}
}

func TestRevertKeepsConfinementAndVoidsPlansInFlight(t *testing.T) {
	c := newCluster(t)
	stable := fullJob(web, "stable")
	stable.Confined, stable.Groups[0].Tasks = true, nil // with no task, it asks nothing of the host
	deploy := func(job *model.Job, n byte, desired int) {
		c.do(&RegisterJob{Job: job, Eval: id(n)})
		plan := c.plan(web, nil)
		plan.Deployment = &model.Deployment{ID: id(n), Status: model.DeploymentRunning, Groups: []model.DeploymentGroup{{Name: "g", Desired: desired, AutoRevert: true}}}
		c.do(plan)
	}
	deploy(stable, 10, 0)
	deploy(fullJob(web, "broken"), 11, 1)
	inFlight := c.plan(web, nil)
	c.do(&PauseDeployment{Steer{id(11), id(12)}, true})
	if err := c.try(inFlight); !errors.Is(err, ErrStalePlan) {
		t.Errorf("a plan from before the pause gave %v", err)
	}
	c.do(&FailDeployment{Steer{id(11), id(13)}})
	if job := c.Snapshot().Job(web).Job; job.Version != 2 || string(job.Source) != "stable" || !job.Confined {
		t.Errorf("the job reverted to %+v", job)
	}
}

func TestAConfinedVersionRevertsToNothingThatReachesTheHost(t *testing.T) {
	c := newCluster(t)
	theirs := fullJob(web, "made to fail")
	theirs.Confined, theirs.Groups[0].Tasks = true, nil
	c.do(&RegisterJob{Job: fullJob(web, "raw_exec"), Eval: id(10)}, &MarkStable{Job: web, Stable: true}, &RegisterJob{Job: theirs, Eval: id(11)})
	plan := c.plan(web, nil)
	plan.Deployment = &model.Deployment{ID: id(11), Status: model.DeploymentRunning, Groups: []model.DeploymentGroup{{Name: "g", Desired: 1, AutoRevert: true}}}
	c.do(plan, &FailDeployment{Steer{id(11), id(12)}})
	if d := c.Snapshot().Deployment(id(11)); d.RevertedTo != nil || !strings.Contains(d.Outcome, "cannot roll back") {
		t.Errorf("the deployment ended with %q", d.Outcome)
	}
}
