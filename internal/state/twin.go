package state

import (
	"slices"

	"drover/internal/model"
)

// Twin returns a command that applies as the decoded entry of this one would, or nil.
// It spares a leader the decoding of its own commonest entries.
//
// It copies the rows that applying writes to. All else is shared, so the
// command's maker must change nothing in it afterwards.
func Twin(command Command) Command {
	switch command := command.(type) {
	case *RegisterJob:
		twin := *command
		twin.Job = new(*command.Job)
		return &twin
	case *Plan:
		twin := *command
		twin.Evals = make([]*model.Evaluation, len(command.Evals))
		for i, e := range command.Evals {
			twin.Evals[i] = new(*e)
		}
		if d := command.Deployment; d != nil {
			twin.Deployment = new(*d)
			twin.Deployment.Groups = slices.Clone(d.Groups)
		}
		return &twin
	case *ReportAllocs:
		return command
	}
	return nil
}
