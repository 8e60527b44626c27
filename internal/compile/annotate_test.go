package compile

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/jobdiff"
	"drover/internal/model"
)

// The digest decides whether a change restarts a task, and jobdiff says so in a
// plan. They must agree on each field of a task, changed by itself.
func TestPlansSayWhatRestarts(t *testing.T) {
	verdicts := map[bool]int{}
	for _, base := range []edit{full, rich} {
		was := mustCompile(t, base)
		for _, f := range fieldsOf(reflect.TypeFor[api.Job](), field{}, nil) {
			if !strings.HasPrefix(f.name, ".TaskGroups.Tasks.") {
				continue
			}
			changed := decode(t, base.String())
			if value := reach(f.in(changed)); strings.HasSuffix(f.name, "Signal") {
				value.SetString("SIGHUP")
			} else {
				change(value)
			}
			now, warnings, err := Job(changed, options)
			ignored := slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "ignored") })
			if err != nil || ignored || bytes.Equal(was.Source, now.Source) {
				continue
			}
			restarts := was.Groups[0].Digest != now.Groups[0].Digest
			if said := saysRestart(t, was, now); said != restarts {
				t.Errorf("%s: a plan says that it restarts the task: %v; it does: %v", f.name, said, restarts)
			}
			verdicts[restarts]++
		}
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("only %d changes restart the task, and %d do not", verdicts[true], verdicts[false])
	}
}

func saysRestart(t *testing.T, was, now *model.Job) bool {
	var read [2]*api.Job
	for i, job := range []*model.Job{was, now} {
		var err error
		if read[i], err = Source(job, "eng"); err != nil {
			t.Fatal(err)
		}
	}
	diff := jobdiff.Diff(read[0], read[1])
	jobdiff.Annotate(diff, nil)
	return slices.ContainsFunc(diff.TaskGroups[0].Tasks, func(task *api.TaskDiff) bool {
		return slices.Contains(task.Annotations, jobdiff.ForcesDestructive)
	})
}
