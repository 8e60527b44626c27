package state

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/randfill"

	"drover/internal/model"
	"drover/internal/pack"
)

// A field that a generated encoder lacks would reach the leader's state and no other.
func TestGeneratedEncodersLoseNothing(t *testing.T) {
	tuples := cmp.AllowUnexported(Placement{}, Edit{}, model.Hardware{})
	// No tag reaches the lists inside a map, so a missing one is read as empty. To a check they are the same.
	header := func(h *map[string][]string, c randfill.Continue) {
		*h = map[string][]string{c.String(0): {c.String(0)}}
	}
	for seed := range int64(1000) {
		// Lists and maps are missing, empty or filled. Every other round has no value that could be left out.
		fill := randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).Funcs(header)
		if seed%2 == 0 {
			fill.NilChance(0).NumElements(1, 1)
		}
		for _, command := range []Command{new(RegisterJob), new(Plan)} {
			fill.Fill(command)
			read, err := decode(Encode(command))
			check(t, err)
			if diff := cmp.Diff(command, read, tuples); diff != "" {
				t.Fatalf("seed %d: run `make generate`, after giving each list and map its own tag of omitempty or allownil:\n%s", seed, diff)
			}
		}
	}
}

func TestGeneratedEncodersLeaveOutWhatIsEmpty(t *testing.T) {
	job := &model.Job{Groups: []*model.Group{{Tasks: []*model.Task{{}}}}}
	plan := &Plan{Evals: []*model.Evaluation{{}}, Groups: []GroupPlan{{Place: []Placement{{}}}}, Edits: []Edit{{}}}
	for _, command := range []Command{&RegisterJob{Job: job}, plan} {
		if got, want := len(Encode(command))-entryHeader, len(pack.Append(nil, command)); got > want {
			t.Errorf("an empty %T takes %d bytes, and by the codec %d", command, got, want)
		}
	}
}
