package simulate

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

func TestOutlinesAreReadFromEitherEncoder(t *testing.T) {
	meta := map[string]string{runForKey: "1s"}
	group := &model.Group{Name: "work", Tasks: []*model.Task{{Name: "first", Meta: meta, RawExec: &model.RawExec{}}, {Name: "second"}}}
	job := &model.Job{Groups: []*model.Group{group}}
	for encoder, spec := range map[string]wire.PackedSpec{
		"msgp":      wire.PackSpec("default", job, group),
		"the codec": pack.Append(nil, &wire.Spec{Namespace: "default", Job: job}),
	} {
		tasks, err := tasksOf(spec)
		if diff := cmp.Diff([]taskOutline{{"first", meta}, {Name: "second"}}, tasks); err != nil || diff != "" {
			t.Errorf("from %s: %v\n%s", encoder, err, diff)
		}
		if _, err := tasksOf(spec[:len(spec)-1]); err == nil {
			t.Errorf("a spec from %s was read though cut short", encoder)
		}
	}
}
