package simulate

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"drover/internal/pack"
	"drover/internal/wire"
)

// taskOutline is the part of a model.Task that a simulated node acts on.
type taskOutline struct {
	Name string
	Meta map[string]string
}

// outlines remembers the tasks of the specs that the nodes were last sent.
type outlines struct {
	*lru.Cache[string, []taskOutline]
}

func newOutlines() outlines {
	cache, _ := lru.New[string, []taskOutline](wire.KeptSpecs) // it fails only for a size below 1
	return outlines{cache}
}

func (known outlines) of(packed wire.PackedSpec) ([]taskOutline, error) {
	key := string(packed)
	if tasks, found := known.Get(key); found {
		return tasks, nil
	}
	var spec struct {
		Job struct {
			Groups [1]struct{ Tasks []taskOutline }
		}
	}
	if err := pack.Unmarshal(packed, &spec); err != nil {
		return nil, err
	}
	tasks := spec.Job.Groups[0].Tasks
	if len(packed) <= wire.MaxKeptSpec {
		known.Add(key, tasks)
	}
	return tasks, nil
}
