package state

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

func hourly(source string) *model.Job {
	job := fullJob(web, source)
	job.Type, job.Periodic = model.Batch, &model.Periodic{Crons: []string{"@hourly"}, TimeZone: "UTC", ProhibitOverlap: true}
	return job
}

// nextLaunch moves the clock to the job's next launch, and returns what a leader would send.
func (c *cluster) nextLaunch() *LaunchPeriodic {
	record := c.Snapshot().Job(web)
	due := record.Job.Periodic.Next(record.LaunchedTo)
	c.now = max(c.now, due)
	return &LaunchPeriodic{Job: web, From: record.LaunchedTo, Due: due, Through: c.now, Eval: model.NewID()}
}

func (c *cluster) demandChildren(want ChildCounts, ids ...string) {
	c.t.Helper()
	var got []string
	for child := range c.Snapshot().Children(web) {
		got = append(got, child.Job.ID)
	}
	if counts := c.Snapshot().Job(web).Children; counts != want || !slices.Equal(got, ids) {
		c.t.Fatalf("the children are %v, counted %+v; want %v, counted %+v", got, counts, ids, want)
	}
}

func purge(id string) *StopJob {
	return &StopJob{Job: model.JobKey{Namespace: web.Namespace, ID: id}, Purge: true, Eval: model.NewID()}
}

func TestEachLaunchTakesEffectOnce(t *testing.T) {
	c := newCluster(t)
	c.do(&RegisterJob{Job: hourly("1"), Eval: id(1)})
	if c.Snapshot().Eval(id(1)) != nil {
		t.Error("a periodic job has an evaluation")
	}
	launch := c.nextLaunch()
	c.do(&RegisterJob{Job: hourly("2")}, launch) // an update that keeps the schedule loses no launch
	c.demandChildren(ChildCounts{Pending: 1}, "web/periodic-7200")

	c.do(c.nextLaunch())
	if skipped := c.Snapshot().Job(web).Skipped; !strings.Contains(skipped, "prohibit_overlap") {
		t.Errorf("an overlapping launch left %q", skipped)
	}
	c.do(purge("web/periodic-7200"))
	if c.try(launch) == nil {
		t.Error("a launch was taken twice")
	}
	c.demandChildren(ChildCounts{Dead: 1})

	c.now = model.Time(10*time.Hour + time.Minute) // an outage
	c.do(c.nextLaunch(), &ForcePeriodic{Job: web, Eval: model.NewID()})
	c.demandChildren(ChildCounts{Pending: 2, Dead: 1}, "web/periodic-14400", "web/periodic-36060")
	if due := c.nextLaunch().Due; due != model.Time(11*time.Hour) {
		t.Errorf("after an outage the next launch is at %v", due.Std())
	}

	c.do(purge("web"), &RegisterJob{Job: hourly("3")})
	c.demandChildren(ChildCounts{Pending: 2}, "web/periodic-14400", "web/periodic-36060")
}

func TestAStoppedJobOwesNoLaunch(t *testing.T) {
	c := newCluster(t)
	c.do(&RegisterJob{Job: hourly("1")}, &StopJob{Job: web})
	c.now = model.Time(10*time.Hour + time.Minute)
	c.do(&RegisterJob{Job: hourly("1")})
	if due := c.nextLaunch().Due; due != model.Time(11*time.Hour) {
		t.Errorf("the next launch is at %v", due.Std())
	}
}

func TestWhatAJobKeepsSurvivesASnapshot(t *testing.T) {
	c := newCluster(t)
	c.do(&RegisterJob{Job: hourly("0"), Submission: &Submission{Source: "file"}},
		&TagVersion{Job: web, Tag: VersionTag{Name: "first"}}, &MarkStable{Job: web, Stable: true})
	c.do(c.nextLaunch())
	for i := range keptGroupEvents + 1 {
		c.do(&ScaleJob{Job: web, Event: ScalingEvent{Group: "g", Count: &i}, Next: &RegisterJob{Job: hourly(fmt.Sprint(i + 1))}})
	}
	record := c.Snapshot().Job(web)
	if len(record.Versions()) != keptVersions+1 || record.SubmissionOf(0) == nil || len(record.Scalings) != keptGroupEvents {
		t.Errorf("the job keeps %d versions, files %v and %d events", len(record.Versions()), record.Submissions, len(record.Scalings))
	}
	var saved bytes.Buffer
	if err := c.Snapshot().Save(&saved); err != nil {
		t.Fatal(err)
	}
	restored, err := New().Restore(&saved)
	if err != nil {
		t.Fatal(err)
	}
	if d := cmp.Diff(record, restored.After.Job(web)); d != "" {
		t.Error(d)
	}

	c.do(&MarkStable{Job: web}, &UntagVersion{Job: web, Name: "first"})
	if record := c.Snapshot().Job(web); record.Version(0) != nil || record.Submissions != nil {
		t.Errorf("without its tag the version leaves %+v", record)
	}
}

func TestAnIdempotencyTokenLastsAsLongAsItsChild(t *testing.T) {
	c := newCluster(t)
	parent := fullJob(web, "0")
	parent.Parameterized = new(model.Parameterized)
	dispatch := func(child string) Command {
		return &DispatchJob{Job: web, Child: child, Launch: model.Launch{IdempotencyToken: "t"}, Eval: model.NewID()}
	}
	c.do(&RegisterJob{Job: parent}, dispatch("web/1"))
	var saved bytes.Buffer
	check(t, c.Snapshot().Save(&saved))
	_, err := c.Restore(&saved)
	check(t, err)
	c.do(dispatch("web/2"))
	c.demandChildren(ChildCounts{Pending: 1}, "web/1")
	c.do(purge("web/1"), dispatch("web/3"))
	c.demandChildren(ChildCounts{Pending: 1, Dead: 1}, "web/3")
}
