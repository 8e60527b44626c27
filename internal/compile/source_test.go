package compile

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"drover/internal/fuzztest"
	"drover/internal/model"
)

// full has one of each block that runs, and draws no warning.
var full = edit{
	job: `"Meta":{"j":"1"},"UI":{"Description":"d","Links":[{"Label":"l","URL":"u"}]},"Datacenters":["dc*"],
		"Constraints":[{"LTarget":"${node.class}","RTarget":"a"}],"Affinities":[{"LTarget":"${node.class}","RTarget":"b"}],
		"Spreads":[{"Attribute":"${meta.rack}","SpreadTarget":[{"Value":"r1","Percent":10}]}]`,
	group: `"Meta":{"g":"1"},"Disconnect":{},"Networks":[{"ReservedPorts":[{"Label":"a","Value":80}],"DynamicPorts":[{"Label":"b"}]}],
		"Constraints":[{"LTarget":"${node.class}","RTarget":"a"}],"Affinities":[{"LTarget":"${node.class}","RTarget":"b"}],
		"Spreads":[{"Attribute":"${meta.rack}","SpreadTarget":[{"Value":"r1","Percent":10}]}]`,
	task: `"Meta":{"t":"1"},"Env":{"A":"<1>"},"User":"nobody","Resources":{"CPU":50},
		"Constraints":[{"LTarget":"${node.class}","RTarget":"a"}],"Affinities":[{"LTarget":"${node.class}","RTarget":"b"}]`,
	config: `"args":["a",1],"work_dir":"/tmp","denied_envvars":["X*"],"oom_score_adj":1`,
}

// resubmit does what job inspect piped into job run does.
func resubmit(t *testing.T, job *model.Job, opts Options) (*model.Job, []string) {
	t.Helper()
	stored := *job
	stored.Version, stored.CreateIndex, stored.ModifyIndex, stored.SubmitTime = 3, 10, 20, 30
	read, err := Source(&stored, "eng")
	if err != nil {
		t.Fatal(err)
	}
	read.Status, read.ModifyIndex = new("running"), new(uint64(21))
	text, err := json.Marshal(read)
	if err != nil {
		t.Fatal(err)
	}
	again, warnings, err := Job(decode(t, string(text)), opts)
	if err != nil {
		t.Fatal(err)
	}
	Respell(again, job)
	return again, warnings
}

func TestRoundTrip(t *testing.T) {
	for _, e := range []edit{
		{}, full, rich, {job: `"Stop":true`}, {job: `"Type":"batch"`}, {job: `"Type":"system"`}, {job: `"Type":"sysbatch"`},
		{group: `"Count":0,"MaxClientDisconnect":5`},
		{job: `"Update":{"Canary":1},"Migrate":{"MaxParallel":3},"Reschedule":{"Delay":6000000000}`},
		{job: `"Update":{"Canary":1}`, group: `"Update":{"MaxParallel":2},"RestartPolicy":{"Attempts":1}`, task: `"RestartPolicy":{"Mode":"delay"}`},
	} {
		job := mustCompile(t, e)
		again, warnings := resubmit(t, job, options)
		if d := cmp.Diff(job, again); d != "" || warnings != nil {
			t.Errorf("%v: warnings %q, changes:\n%s", e, warnings, d)
		}
	}
}

func TestSourceTakesTheStoredNumbers(t *testing.T) {
	job := mustCompile(t, edit{})
	job.Stop, job.Version, job.CreateIndex, job.ModifyIndex, job.SubmitTime = true, 3, 10, 20, 30
	got, err := Source(job, "eng")
	if err != nil {
		t.Fatal(err)
	}
	want := []any{true, uint64(3), uint64(10), uint64(20), int64(30), "eng", "west", "default", ""}
	have := []any{*got.Stop, *got.Version, *got.CreateIndex, *got.JobModifyIndex, *got.SubmitTime, *got.Namespace, *got.Region, *got.NodePool, *got.ParentID}
	if d := cmp.Diff(want, have); d != "" {
		t.Error(d)
	}
}

func TestSameSource(t *testing.T) {
	want := string(mustCompile(t, edit{}).Source)
	for _, e := range []edit{
		{job: `"Stop":true,"Version":4,"Status":"dead","VersionTag":{"Name":"v"}`},
		{job: `"Meta":{},"Constraints":[],"Spreads":[],"Datacenters":[],"UI":{"Links":[]},"Payload":""`},
		{group: `"Meta":{},"Networks":[],"Services":[],"Volumes":{},"ShutdownDelay":0,"PreventRescheduleOnLost":false`},
		{task: `"Env":{},"Templates":[],"Resources":{"Cores":0,"MemoryMaxMB":0,"IOPS":0,"Networks":[]}`},
		{task: `"Identity":{"Name":"default","Audience":["nomadproject.io"]}`},
		{config: `"args":[],"work_dir":null`},
	} {
		if got := string(mustCompile(t, e).Source); got != want {
			t.Errorf("%v makes a new version:\n got %s\nwant %s", e, got, want)
		}
	}
}

// A release that changed this digest would restart every task at its job's next update.
func TestDigestIsStable(t *testing.T) {
	if got, want := mustCompile(t, full).Groups[0].Digest, "b08f33b77ba77d8239d2682f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDigest(t *testing.T) {
	base := mustCompile(t, edit{}).Groups[0].Digest
	for e, restarts := range map[edit]bool{
		{job: `"Name":"other"`}:                                  true,
		{job: `"Meta":{"a":""}`}:                                 true,
		{group: `"EphemeralDisk":{"SizeMB":400}`}:                true,
		{group: `"Networks":[{"DynamicPorts":[{"Label":"a"}]}]`}: true,
		{task: `"Name":"u"`}:                                     true,
		{task: `"User":"nobody"`}:                                true,
		{task: `"Env":{"A":"1"}`}:                                true,
		{task: `"Resources":{"CPU":1}`}:                          true,
		{task: `"LogConfig":{"MaxFiles":1}`}:                     false,
		{task: `"LogConfig":{"Disabled":true}`}:                  true,
		{group: `"Networks":[{"Mode":"bridge"}]`}:                true,
		{group: aVolume}:                                         true,
		{task: template(`"Once":true`)}:                          true,
		{task: `"Leader":true`}:                                  true,
		{config: `"args":[""]`}:                                  true,

		{job: `"Priority":1,"Datacenters":["a"],"NodePool":"gpu","Spreads":[{"Attribute":"a"}],"UI":{"Description":"a"}`}:            false,
		{group: `"Count":9,"Update":{"MaxParallel":2},"Migrate":{"MaxParallel":2},"Disconnect":{"Replace":false}`}:                   false,
		{group: `"RestartPolicy":{"Attempts":1},"ReschedulePolicy":{"Unlimited":false}`}:                                             false,
		{group: `"Services":[{}],"Scaling":{"Max":2},"ShutdownDelay":1,"Update":{"Canary":1},"EphemeralDisk":{"Sticky":true}`}:       false,
		{task: `"Services":[{}],"ShutdownDelay":1,"Actions":[{"Name":"a","Command":"ls"}],"RestartPolicy":{"RenderTemplates":true}`}: false,
		{task: `"KillSignal":"SIGHUP","KillTimeout":1,"Constraints":[{"LTarget":"a","RTarget":"b"}]`}:                                false,
	} {
		if got := mustCompile(t, e).Groups[0].Digest != base; got != restarts {
			t.Errorf("%v: restarts is %v, want %v", e, got, restarts)
		}
	}
}

// FuzzJob demands that no JSON panics, and that whatever compiles also round-trips.
func FuzzJob(f *testing.F) {
	f.Add(full.String())
	f.Add(rich.String())
	f.Add(`{"Multiregion":{"Regions":[null]},"TaskGroups":[null,{"Scaling":{},"Tasks":[null,{"Resources":{"Devices":[null]}}]}]}`)
	for _, e := range refusals {
		f.Add(e.String())
	}
	opts := options
	opts.Simulated = true
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.Within(t, 256)
		var submitted *api.Job
		if json.Unmarshal([]byte(text), &submitted) != nil {
			return
		}
		if job, _, err := Job(submitted, opts); err == nil {
			again, _ := resubmit(t, job, opts)
			if d := cmp.Diff(job, again); d != "" {
				t.Error(d)
			}
		}
	})
}
