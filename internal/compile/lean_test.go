package compile

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"drover/internal/model"
)

// The files are stored sources that spell out every default. A release whose defaults
// differed would change what each lean source reads as.
func TestLeanSourcesMeanWhatFullOnesDo(t *testing.T) {
	for _, kind := range []string{"service", "batch", "system", "sysbatch"} {
		spelt, err := os.ReadFile("testdata/" + kind + "-with-defaults.json")
		if err != nil {
			t.Fatal(err)
		}
		job := mustCompile(t, edit{job: `"Type":"` + kind + `"`})
		if bytes.Contains(job.Source, []byte("RestartPolicy")) {
			t.Errorf("%s: the source holds defaults: %s", kind, job.Source)
		}
		stored := *job
		stored.Source = spelt
		if Respell(job, &stored); !bytes.Equal(job.Source, spelt) {
			t.Errorf("%s: it makes a new version of\n%s", kind, spelt)
		}
	}
}

func TestRespellTellsDefaultsFromChanges(t *testing.T) {
	current := mustCompile(t, edit{})
	for e, same := range map[edit]bool{
		{job: `"Update":{"MaxParallel":1}`}:           true,
		{group: `"Migrate":{},"ReschedulePolicy":{}`}: true,
		{task: `"RestartPolicy":{"Attempts":2}`}:      true,
		{task: `"LogConfig":{"MaxFiles":10}`}:         true,

		{job: `"Update":{"MaxParallel":2}`}:                false,
		{job: `"Migrate":{"MaxParallel":2}`}:               false,
		{group: `"ReschedulePolicy":{"Delay":6000000000}`}: false,
		{group: `"RestartPolicy":{"Attempts":0}`}:          false,
		{task: `"RestartPolicy":{"Attempts":0}`}:           false,
		{task: `"LogConfig":{"MaxFiles":9}`}:               false,
	} {
		job := mustCompile(t, e)
		if Respell(job, current); bytes.Equal(job.Source, current.Source) != same {
			t.Errorf("%v: the same version is %v, want %v", e, !same, same)
		}
	}
}

// The cap on job_bytes and the room that a read takes both go by the size of the source.
func TestASourceIsNearTheSizeOfItsRead(t *testing.T) {
	for _, count := range []int{1, maxLeanTasks, maxLeanTasks + 1, 10 * maxLeanTasks} {
		var groups []string
		for i := range count {
			groups = append(groups, fmt.Sprintf(`{"Name":"g%d","Tasks":[{"Name":"t","Driver":"raw_exec","Config":{"command":"true"}}]}`, i))
		}
		job, _, err := Job(decode(t, `{"ID":"web","TaskGroups":[`+strings.Join(groups, ",")+`]}`), options)
		if err != nil {
			t.Fatal(err)
		}
		if short := readSize(t, job) - len(job.Source); short > 20<<10 {
			t.Errorf("with %d groups the source is %d bytes short", count, short)
		}
	}
}

func readSize(t *testing.T, job *model.Job) int {
	t.Helper()
	read, err := Source(job, "eng")
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(read, sparse)
	if err != nil {
		t.Fatal(err)
	}
	return len(text)
}

func TestWhatGroupsInheritCountsTowardTheLimit(t *testing.T) {
	off := `"Reschedule":{"Attempts":0,"Unlimited":false,"DelayFunction":"` + strings.Repeat("x", maxSourceBytes/4) + `"}`
	groups := repeat(4, `{"Name":"g#","Tasks":[{"Name":"t","Driver":"raw_exec","Config":{"command":"true"}}]}`)
	_, _, err := Job(decode(t, `{"ID":"web",`+off+`,"TaskGroups":[`+groups+`]}`), options)
	if err == nil || !strings.Contains(err.Error(), "bytes as JSON; the limit is 1 MiB") {
		t.Errorf("got %v, want a refusal by size", err)
	}
}
