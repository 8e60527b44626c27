package compile

import (
	"bytes"
	"reflect"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

// Default policies are two thirds of a small job's JSON, so its source leaves them to be filled in
// by each read. A job of more tasks keeps them, so that the size of a source is never more than
// 20 KiB short of what a read holds.
const maxLeanTasks = 16

func lean(job *model.Job) bool {
	tasks := 0
	for _, g := range job.Groups {
		tasks += len(g.Tasks)
	}
	return tasks <= maxLeanTasks
}

// written remembers the policies of a job as they were before Canonicalize replaced them.
type written struct {
	update *api.UpdateStrategy
	groups []groupPolicies
	tasks  []taskPolicies
}

type groupPolicies struct {
	of         *api.TaskGroup
	update     *api.UpdateStrategy
	reschedule *api.ReschedulePolicy
	migrate    *api.MigrateStrategy
	restart    *api.RestartPolicy
}

type taskPolicies struct {
	of      *api.Task
	restart *api.RestartPolicy
	logs    *api.LogConfig
}

func policiesOf(job *api.Job) written {
	w := written{update: job.Update}
	for _, g := range job.TaskGroups {
		w.groups = append(w.groups, groupPolicies{g, g.Update, g.ReschedulePolicy, g.Migrate, g.RestartPolicy})
		for _, t := range g.Tasks {
			w.tasks = append(w.tasks, taskPolicies{t, t.RestartPolicy, t.LogConfig})
		}
	}
	return w
}

func (w written) restore(job *api.Job) {
	job.Update = w.update
	for _, g := range w.groups {
		g.of.Update, g.of.Migrate, g.of.RestartPolicy = g.update, g.migrate, g.restart
		// A reschedule block that is switched off goes unchecked, so what groups inherit of one may be of any size.
		if job.Reschedule == nil {
			g.of.ReschedulePolicy = g.reschedule
		}
	}
	for _, t := range w.tasks {
		t.of.RestartPolicy, t.of.LogConfig = t.restart, t.logs
	}
}

// Respell gives job the source of current, if the two differ only in which defaults they spell out.
func Respell(job, current *model.Job) {
	if !lean(job) || !lean(current) || bytes.Equal(job.Source, current.Source) {
		return
	}
	now, errNow := decodeSource(job)
	was, errWas := decodeSource(current)
	if errNow != nil || errWas != nil {
		return // a read will say why
	}
	now.Canonicalize()
	was.Canonicalize()
	if reflect.DeepEqual(now, was) {
		job.Source = current.Source
	}
}
