package compile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/refusal"
)

var options = Options{
	Namespace: 7, Region: "west",
	Pool: func(name string) (model.PoolID, bool) {
		id, ok := map[string]model.PoolID{"default": model.DefaultPool, "gpu": 9}[name]
		return id, ok
	},
}

// edit is JSON members to add to the smallest job: to itself, its group, its
// task and the task's config. They replace members of the same name.
type edit struct{ job, group, task, config string }

func (e edit) String() string {
	object := func(members, more string) string { return "{" + strings.TrimSuffix(members+","+more, ",") + "}" }
	task := object(`"Name":"t","Driver":"raw_exec","Config":`+object(`"command":"true"`, e.config), e.task)
	return object(`"ID":"web","TaskGroups":[`+object(`"Name":"g","Tasks":[`+task+"]", e.group)+"]", e.job)
}

func decode(t testing.TB, text string) *api.Job {
	t.Helper()
	job := &api.Job{}
	if err := json.Unmarshal([]byte(text), job); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return job
}

func mustCompile(t testing.TB, e edit) *model.Job {
	t.Helper()
	job, _, err := Job(decode(t, e.String()), options)
	if err != nil {
		t.Fatalf("%v: %v", e, err)
	}
	return job
}

// repeat joins n copies of format, each with its number for #.
func repeat(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestDefaults(t *testing.T) {
	got := mustCompile(t, edit{job: `"Priority":0,"NodePool":"","Region":"global","Namespace":"other"`})
	rollout := model.Rollout{MaxParallel: 1, MinHealthyTime: 10 * time.Second, HealthyDeadline: 5 * time.Minute}
	update := rollout
	update.ProgressDeadline = 10 * time.Minute
	want := &model.Job{
		JobKey: model.JobKey{Namespace: 7, ID: "web"}, Name: "web", Type: model.Service, Priority: 50,
		Pool: model.DefaultPool, Datacenters: []string{"*"}, Source: got.Source,
		Groups: []*model.Group{{
			Name: "g", Count: 1, Resources: model.Resources{CPU: 100, MemoryMB: 300, DiskMB: 300},
			Reschedule: model.Reschedule{Unlimited: true, Delay: 30 * time.Second, Function: model.DelayExponential, MaxDelay: time.Hour},
			Update:     update, Migrate: rollout, Disconnect: model.Disconnect{Keep: model.KeepBestScore},
			Digest: got.Groups[0].Digest,
			Tasks: []*model.Task{{
				Name: "t", Driver: "raw_exec", RawExec: &model.RawExec{Command: "true"}, CPU: 100, MemoryMB: 300,
				Restart:     model.Restart{Attempts: 2, Interval: 30 * time.Minute, Delay: 15 * time.Second, Fail: true},
				KillTimeout: 5 * time.Second, Logs: model.Logs{MaxFiles: 10, MaxFileMB: 10},
			}},
		}},
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func TestValues(t *testing.T) {
	const second = "000000000"
	pace := func(r model.Rollout) any { return []any{r.MaxParallel, r.MinHealthyTime, r.HealthyDeadline} }
	for _, c := range []struct {
		edit edit
		part func(*model.Group) any
		want string
	}{
		{
			edit{job: `"Meta":{"a":"job","b":"job"}`, group: `"Meta":{"b":"group","c":"group"}`, task: `"Meta":{"c":"task"}`},
			func(g *model.Group) any { return g.Tasks[0].Meta }, "map[a:job b:group c:task]",
		},
		{
			edit{
				job:   `"Constraints":[{"LTarget":"a","RTarget":"1"},{"Operand":"distinct_hosts"}]`,
				group: `"Constraints":[{"Operand":"distinct_hosts","RTarget":"false"},{"Operand":"distinct_property","LTarget":"${meta.rack}","RTarget":"2"}]`,
				task:  `"Constraints":[{"LTarget":"b","Operand":"is_set"}]`,
			},
			func(g *model.Group) any { return []any{g.Constraints, g.Distinct} },
			"[[a = 1 b is_set] [{${node.unique.id} 1 true} {${meta.rack} 2 false}]]",
		},
		{
			edit{
				group: `"Networks":[{"DynamicPorts":[{"Label":"a","To":-1},{"Label":"b","Value":80,"To":8080}]}]`,
				task:  `"Resources":{"Networks":[{"DynamicPorts":[{"Label":"c"}]}]}`,
			},
			func(g *model.Group) any { return g.Ports }, "[{b 80 8080  } {a 0 0  } {c 0 0 t }]",
		},
		{
			edit{config: `"args":["x",1000000,1.5,true],"oom_score_adj":"5","work_dir":"${NOMAD_TASK_DIR}"`},
			func(g *model.Group) any { return *g.Tasks[0].RawExec }, "{true [x 1000000 1.5 true] ${NOMAD_TASK_DIR} [] 5}",
		},
		{edit{task: `"KillSignal":"sighup"`}, func(g *model.Group) any { return g.Tasks[0].KillSignal }, "SIGHUP"},
		{edit{job: `"Type":"batch"`}, func(g *model.Group) any { return []any{pace(g.Update), pace(g.Migrate)} }, "[[0 0s 0s] [0 0s 0s]]"},
		{edit{job: `"Update":{"MaxParallel":0}`}, func(g *model.Group) any { return pace(g.Update) }, "[0 10s 5m0s]"},
		{edit{job: `"Type":"system","Update":{"Stagger":20` + second + `}`}, func(g *model.Group) any { return pace(g.Update) }, "[1 20s 5m0s]"},
		{edit{job: `"Type":"system","Update":{"Stagger":600` + second + `}`}, func(g *model.Group) any { return pace(g.Update) }, "[1 10m0s 15m0s]"},
		{
			edit{group: `"ReschedulePolicy":{"Unlimited":false}`},
			func(g *model.Group) any { return g.Reschedule == model.Reschedule{} }, "true",
		},
		{
			edit{group: `"ReschedulePolicy":{"Unlimited":false,"Attempts":3,"Interval":60` + second + `,"DelayFunction":"fibonacci"}`},
			func(g *model.Group) any { return g.Reschedule }, "{false 3 1m0s 30s fibonacci 1h0m0s}",
		},
		{
			edit{group: `"MaxClientDisconnect":60` + second + `,"PreventRescheduleOnLost":true`},
			func(g *model.Group) any { return g.Disconnect }, "{1m0s 0s true best_score}",
		},
	} {
		if got := fmt.Sprint(c.part(mustCompile(t, c.edit).Groups[0])); got != c.want {
			t.Errorf("%v:\n got %s\nwant %s", c.edit, got, c.want)
		}
	}
}

// refusals are jobs with one problem each.
var refusals = map[string]edit{
	"priority must be between 1 and 100, not 101": {job: `"Priority":101`},
	"job ID is missing":                           {job: `"ID":null`},
	"contains a space":                            {job: `"ID":"a b"`},
	`job name "a\x1b" holds a control character`:  {job: `"Name":"a\u001b"`},
	"type must be one of":                         {job: `"Type":"daemon"`},
	`region "east" is not`:                        {job: `"Region":"east"`},
	`node_pool "tpu" does not exist`:              {job: `"NodePool":"tpu"`},
	"at least one group":                          {job: `"TaskGroups":[]`},
	"one spread target block is null":             {job: `"Spreads":[{"Attribute":"a","SpreadTarget":[null]}]`},
	"add up to 120":                               {job: `"Spreads":[{"Attribute":"a","SpreadTarget":[{"Value":"a","Percent":60},{"Percent":60}]}]`},
	"update is not allowed in a batch job":        {job: `"Type":"batch","Update":{"MaxParallel":2}`},
	"count cannot exceed 1":                       {job: `"Type":"system"`, group: `"Count":2`},
	"reschedule is not allowed in a system job":   {job: `"Type":"system","Reschedule":{}`},
	"affinity is not allowed in a system job":     {job: `"Type":"system"`, task: `"Affinities":[{"LTarget":"a","RTarget":"b"}]`},

	`group "g": count must be between 0 and 50000`: {group: `"Count":-1`},
	"must be longer than min_healthy_time":         {group: `"Update":{"MinHealthyTime":300000000000}`},
	"migrate max_parallel must be at least 1":      {group: `"Migrate":{"MaxParallel":0}`},
	"ambiguous beside unlimited":                   {group: `"ReschedulePolicy":{"Attempts":3}`},
	"too short for 3 attempts":                     {group: `"ReschedulePolicy":{"Unlimited":false,"Attempts":3,"Interval":119000000000}`},
	"restart interval 30m0s is too short":          {group: `"RestartPolicy":{"Attempts":9223372036854775807}`},
	"cannot stand beside a disconnect block":       {group: `"Disconnect":{},"MaxClientDisconnect":1`},
	"both ask for static port 80":                  {group: `"Networks":[{"ReservedPorts":[{"Label":"a","Value":80},{"Label":"b","Value":80}]}]`},
	"port static must be between":                  {group: `"Networks":[{"ReservedPorts":[{"Label":"a","Value":65616}]}]`},
	"logs may take 100 MB":                         {group: `"EphemeralDisk":{"SizeMB":100}`},
	`constraint on "a": operator "regexp"`:         {group: `"Constraints":[{"LTarget":"a","Operand":"regexp","RTarget":"("}]`},
	"another task has this name":                   {group: `"Tasks":[` + repeat(2, `{"Name":"t","Driver":"raw_exec","Config":{"command":"x"}}`) + "]"},
	`port label "a" is used twice`: {
		group: `"Networks":[{"DynamicPorts":[{"Label":"a"}]}]`, task: `"Resources":{"Networks":[{"DynamicPorts":[{"Label":"a"}]}]}`,
	},

	`group "g", task "../t": name cannot include slashes`: {task: `"Name":"../t"`},
	`name cannot be "alloc"`:                              {task: `"Name":"alloc"`},
	`driver "java" is not supported`:                      {task: `"Driver":"java"`},
	"resources memory must be between":                    {task: `"Resources":{"MemoryMB":9223372036854775807}`},
	`kill_signal "TERM" is not a signal`:                  {task: `"KillSignal":"TERM"`},
	`env "A=B" cannot be`:                                 {task: `"Env":{"A=B":""}`},
	"distinct_hosts is not allowed in a task":             {task: `"Constraints":[{"Operand":"distinct_hosts"}]`},
	"config command is missing":                           {config: `"command":""`},
	`config "image" is unknown`:                           {config: `"image":"redis"`},
	"config args must be a list":                          {config: `"args":"-v"`},
	"args holds something that is not a string":           {config: `"args":[null]`},
	"cgroup_v2_override is not supported":                 {config: `"cgroup_v2_override":"a"`},
}

const smallGroup = `{"Name":"g#","Count":100,"Tasks":[{"Name":"t","Driver":"raw_exec","Config":{"command":"x"}}]}`

func TestRefusals(t *testing.T) {
	limits := map[string]edit{
		"there are 1001 group blocks": {job: `"TaskGroups":[` + repeat(1001, smallGroup) + "]"},
		"counts add up to 50100":      {job: `"TaskGroups":[` + repeat(501, smallGroup) + "]"},
		"inherit pass 4 MiB":          {job: `"Meta":{"a":"` + strings.Repeat("x", 1<<16) + `"},"TaskGroups":[` + repeat(100, smallGroup) + "]"},
		"the limit is 1 MiB":          {task: `"Env":{"A":"` + strings.Repeat("x", 1<<20) + `"}`},
		"more than 256 ports":         {group: `"Networks":[{"DynamicPorts":[` + repeat(257, `{"Label":"p#"}`) + "]}]"},
		"more than 4096 constraint": {
			job: `"Constraints":[` + repeat(4096, `{"LTarget":"a","RTarget":"#"}`) + "]", task: `"Constraints":[{}]`,
		},
	}
	demandRefusals(t, refusals)
	demandRefusals(t, limits)
}

// demandRefusals takes jobs with one problem each, by words of it.
func demandRefusals(t *testing.T, cases map[string]edit) {
	t.Helper()
	for want, e := range cases {
		_, _, err := Job(decode(t, e.String()), options)
		if got := Problems(err); len(got) != 1 || !strings.Contains(got[0], want) || refusal.KindOf(err) != refusal.Invalid {
			t.Errorf("want one problem with %q, got %q", want, got)
		}
	}
}

func TestEveryProblemAtOnce(t *testing.T) {
	e := edit{job: `"Priority":-1,"Periodic":{}`, group: `"Count":-1`, task: `"Vault":{},"Resources":{"IOPS":1}`}
	_, warnings, err := Job(decode(t, e.String()), options)
	if got := Problems(err); len(got) != 4 || len(warnings) != 1 {
		t.Errorf("got problems %q and warnings %q", got, warnings)
	}
	_, _, err = Job(decode(t, edit{config: repeat(150, `"key#":1`)}.String()), options)
	if got := Problems(err); len(got) != maxNotes+1 || got[maxNotes] != "and 50 more" {
		t.Errorf("a long list is not cut short: %q", got)
	}
}

func TestARepeatedProblemHidesNoOther(t *testing.T) {
	groups := repeat(2*maxNotes, `{"Name":"g#","MaxRunDuration":1,"Tasks":[{"Name":"t","Driver":"java"}]}`)
	_, _, err := Job(decode(t, edit{job: `"TaskGroups":[` + groups + "]"}.String()), options)
	want := `group "g0", task "t": driver "java" is not supported: use "docker", "exec" or "raw_exec" (and 199 more like it)`
	if got := Problems(err); len(got) != 2 || got[1] != want {
		t.Errorf("got problems %q", got)
	}
}

func TestOtherDriversOnSimulatedNodes(t *testing.T) {
	opts := options
	opts.Simulated = true
	var digests []string
	for _, image := range []string{"redis:7", "redis:8"} {
		job, warnings, err := Job(decode(t, edit{task: `"Driver":"podman"`, config: `"image":"` + image + `"`}.String()), opts)
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "only by simulated nodes") {
			t.Fatalf("got warnings %q and error %v", warnings, err)
		}
		digests = append(digests, job.Groups[0].Digest)
	}
	if len(slices.Compact(digests)) != 2 {
		t.Error("a new image does not restart the task")
	}
}

func BenchmarkJob(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		task := api.NewTask("t", "raw_exec").SetConfig("command", "/bin/sleep").SetConfig("args", []any{"3600"})
		job := api.NewServiceJob("web", "web", "", 50).AddTaskGroup(api.NewTaskGroup("g", 10).AddTask(task))
		if _, _, err := Job(job, options); err != nil {
			b.Fatal(err)
		}
	}
}
