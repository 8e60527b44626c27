package simulate

import "drover/internal/wire"

//go:generate go tool msgp -io=false -tests=false -unexported
//msgp:marshal ignore regex:.*

// outline is the part of a wire.Spec that a simulated node acts on.
type outline struct {
	Job struct {
		Groups [1]struct{ Tasks []taskOutline }
	}
}

type taskOutline struct {
	Name string
	Meta map[string]string
}

func tasksOf(spec wire.PackedSpec) ([]taskOutline, error) {
	var o outline
	_, err := o.UnmarshalMsg(spec)
	return o.Job.Groups[0].Tasks, err
}
