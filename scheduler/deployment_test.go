package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// steer acts on the deployment of a job's current version. The arguments are the job and its groups, or an allocation.
func (s *script) steer(verb string, args []string) {
	name, _, _ := strings.Cut(args[0], "[")
	steer := state.Steer{Deployment: s.snap().DeploymentOf(s.snap().Job(jobKey(name)).Job).ID, Eval: s.newID()}
	var command state.Command
	switch verb {
	case "promote":
		command = &state.PromoteDeployment{Steer: steer, Groups: args[1:]}
	case "abort":
		command = &state.FailDeployment{Steer: steer}
	case "healthy":
		command = &state.SetAllocHealth{Steer: steer, Healthy: []model.ID{s.latest(args[0]).ID}}
	case "unhealthy":
		command = &state.SetAllocHealth{Steer: steer, Unhealthy: []model.ID{s.latest(args[0]).ID}}
	default:
		command = &state.PauseDeployment{Steer: steer, Pause: verb == "pause"}
	}
	if err := s.apply(command); err != nil {
		s.say("%v", err)
	}
}

func (s *script) deployments(job string) {
	record := s.snap().Job(jobKey(job))
	for d := range s.snap().JobDeployments(record.Job) {
		g := d.Groups[0]
		s.say("v%d %s: %d desired, %d canaries, %d placed, %d healthy, %d unhealthy", d.JobVersion, d.Status, g.Desired, len(g.Canaries), g.Placed, g.Healthy, g.Unhealthy)
	}
	s.say("stable: %v", record.Stable)
}

// remark says how a new allocation differs from an ordinary one of the current version.
func remark(snap *state.Snapshot, a *model.Allocation) string {
	if a.Canary {
		return "(canary)"
	} else if snap.Job(a.Job.JobKey).Job != a.Job {
		return fmt.Sprintf("(v%d)", a.Job.Version)
	}
	return ""
}

// newImage returns the next version of a job, which needs each allocation replaced.
func (w *world) newImage(job *model.Job) *model.Job {
	next := *job
	next.Stop, next.Source, next.Groups = false, fmt.Append(nil, w.newID()), nil
	for _, g := range job.Groups {
		changed := *g
		changed.Digest = string(next.Source)
		next.Groups = append(next.Groups, &changed)
	}
	return &next
}

func (w *world) randomSteer() {
	active := slices.DeleteFunc(slices.Collect(w.snap().Deployments(model.ID{})), func(d *model.Deployment) bool { return !d.Active() })
	if len(active) == 0 || len(w.allocs()) == 0 {
		return
	}
	steer, alloc := state.Steer{Deployment: pick(w, active...).ID, Eval: w.newID()}, []model.ID{pick(w, w.allocs()...).ID}
	_ = w.apply(pick[state.Command](w, // refusals are part of a history
		&state.PromoteDeployment{Steer: steer}, &state.PromoteDeployment{Steer: steer, Groups: []string{"g"}}, &state.FailDeployment{Steer: steer},
		&state.PauseDeployment{Steer: steer, Pause: true}, &state.PauseDeployment{Steer: steer},
		&state.SetAllocHealth{Steer: steer, Healthy: alloc}, &state.SetAllocHealth{Steer: steer, Unhealthy: alloc}))
}

// releaseDeployments resumes or promotes a deployment that waits for a user, if there is one.
func (w *world) releaseDeployments() bool {
	for d := range w.snap().Deployments(model.ID{}) {
		steer := state.Steer{Deployment: d.ID, Eval: w.newID()}
		if d.Status == model.DeploymentPaused {
			w.must(&state.PauseDeployment{Steer: steer})
			return true
		}
		for _, g := range d.Groups {
			if d.Active() && g.OnTrial() && g.Satisfied() {
				w.must(&state.PromoteDeployment{Steer: steer, Groups: []string{g.Name}})
				return true
			}
		}
	}
	return false
}

// checkDeployments recounts the active deployments, and checks that none lets an update go further than it may.
func (w *world) checkDeployments(commit state.Commit) {
	for d := range commit.After.Deployments(model.ID{}) {
		if !d.Active() {
			continue
		}
		job := commit.After.Job(d.Job).Job
		if job.ModifyIndex != d.JobModifyIndex {
			w.t.Fatalf("the deployment of %s v%d outlives its version", job.ID, d.JobVersion)
		}
		for _, g := range d.Groups {
			healthy, canaries := 0, 0
			for a := range commit.After.JobAllocs(job) {
				if a.Deployment == d.ID && a.Group.Name == g.Name && a.Live() {
					healthy += model.OneIf(a.Health == model.Healthy && a.Next.IsZero())
					canaries += model.OneIf(a.Canary)
				}
			}
			if healthy != g.Healthy || canaries > g.DesiredCanaries*model.OneIf(g.OnTrial()) {
				w.t.Fatalf("%s has %+v, and a recount gives %d healthy and %d canaries", job.ID, g, healthy, canaries)
			}
		}
	}
	for _, entry := range commit.Entries {
		for _, c := range entry.Allocs {
			if c.Old != nil || c.New.Previous.IsZero() {
				continue
			}
			d, previous := commit.Before.DeploymentOf(c.New.Job), commit.After.Alloc(c.New.Previous)
			part := d.Group(c.New.Group.Name)
			held := part != nil && (part.OnTrial() || d.Status == model.DeploymentPaused || d.Status == model.DeploymentFailed)
			if held && previous != nil && previous.Stop == model.StopUpdated && commit.Before.Alloc(previous.ID).Live() {
				w.t.Fatalf("%s was updated though its deployment is held back", label(previous))
			}
		}
	}
}

// checkHandovers demands that a drain stops an original that has a replacement only at the deadline, or for a copy that has been ready.
func (w *world) checkHandovers(commit state.Commit) {
	for _, entry := range commit.Entries {
		for _, c := range entry.Allocs {
			if c.Old == nil || c.New == nil || !c.Old.Live() || c.Old.Next.IsZero() || c.Old.UnknownAt != 0 || c.New.Stop != model.StopMigrated {
				continue
			}
			node := commit.Before.Node(c.Old.Node)
			relieved := node == nil || node.Drain == nil || node.Drain.ForceAt <= w.now
			for a := range commit.Before.JobAllocs(c.Old.Job) {
				sibling := a.ID != c.Old.ID && a.Group.Name == c.Old.Group.Name && a.Index == c.Old.Index
				relieved = relieved || sibling && a.Status != model.AllocPending && a.CreateTime.Add(10*time.Second) <= w.now
			}
			if !relieved {
				w.t.Fatalf("%s was stopped before its replacement was healthy", label(c.Old))
			}
		}
	}
}

func TestReportsCostNoPassAndVerdictsShareAnEntry(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.onCommit = func(state.Commit) {}
	s.run("nodes 5")
	s.run("job web count=100 max_parallel=1")
	for _, a := range s.allocs() {
		s.wait(time.Millisecond)
		s.report(a, model.AllocRunning)
		if passes := s.settle(); passes > 0 {
			t.Fatalf("a report cost %d passes", passes)
		}
	}
	entries, passes := len(s.log), 0
	for range 11_000 {
		s.wait(time.Millisecond)
		passes += s.settle()
	}
	if d := s.snap().DeploymentOf(s.snap().Job(jobKey("web")).Job); d.Status != model.DeploymentSuccessful || passes != 2 || len(s.log) != entries+1 {
		t.Errorf("the deployment is %s after %d passes and %d entries, want 2 and 1", d.Status, passes, len(s.log)-entries)
	}
}

// Logs and snapshots from before deployments hold such jobs.
func TestUpdateWithoutDeploymentCarriesOn(t *testing.T) {
	s := newScript(t, 1, Alone.Slice)
	s.run("nodes 2")
	for _, image := range []string{"1", "2"} {
		s.obey()
		s.wait(time.Minute)
		s.settle()
		s.must(&state.RegisterJob{Job: s.job("web", options{"count": {"3"}, "max_parallel": {"1"}, "image": {image}}), Eval: s.newID()})
		s.step()
		s.plans[0].plan.Deployment = nil
		s.settle()
	}
	s.failOver()
	s.quiesce()
	for _, a := range s.allocs() {
		if a.Live() != (a.Job.Version == 1) || !a.Deployment.IsZero() {
			t.Errorf("%s of version %d: live %v, deployment %q", label(a), a.Job.Version, a.Live(), a.Deployment)
		}
	}
}
