package jobdiff

import (
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// The annotations, in the words that the CLI colours.
const (
	ForcesCreate      = "forces create"
	ForcesDestroy     = "forces destroy"
	ForcesInPlace     = "forces in-place update"
	ForcesDestructive = "forces create/destroy update"
)

// inPlace is the parts of a task that change without a restart, as a diff names them.
// Package compile decides that, and its TestPlansSayWhatRestarts holds this list to it.
var inPlace = []string{
	"KillSignal", "KillTimeout", "ShutdownDelay", "RestartPolicy", "Constraint", "Affinity", "Service", "Action",
	"LogConfig.MaxFiles", "LogConfig.MaxFileSizeMB",
}

// Annotate adds to diff what the scheduler would do to each group, and what each change forces.
func Annotate(diff *api.JobDiff, updates map[string]*api.DesiredUpdates) {
	for _, group := range diff.TaskGroups {
		planned := updates[group.Name]
		if planned == nil {
			planned = &api.DesiredUpdates{}
		}
		group.Updates = map[string]uint64{
			"ignore":                planned.Ignore,
			"create":                planned.Place,
			"migrate":               planned.Migrate,
			"destroy":               planned.Stop,
			"canary":                planned.Canary,
			"in-place update":       planned.InPlaceUpdate,
			"create/destroy update": planned.DestructiveUpdate,
		}
		maps.DeleteFunc(group.Updates, func(_ string, n uint64) bool { return n == 0 })

		for _, field := range group.Fields {
			if field.Name == "Count" {
				field.Annotations = countForces(field)
			}
		}
		for _, task := range group.Tasks {
			if task.Type != None {
				task.Annotations = []string{taskForces(group, task, planned)}
			}
		}
	}
}

func countForces(count *api.FieldDiff) []string {
	// The side on which the group does not exist is empty, and counts as 0.
	was, _ := strconv.Atoi(count.Old)
	is, _ := strconv.Atoi(count.New)
	switch {
	case is > was:
		return []string{ForcesCreate}
	case is < was:
		return []string{ForcesDestroy}
	}
	return nil
}

func taskForces(group *api.TaskGroupDiff, task *api.TaskDiff, planned *api.DesiredUpdates) string {
	switch {
	case group.Type == Added:
		return ForcesCreate
	case group.Type == Deleted:
		return ForcesDestroy
	case planned.InPlaceUpdate > 0 && planned.DestructiveUpdate == 0:
		return ForcesInPlace // whatever changed, such as a field that is ignored
	case restarts("", task.Fields, task.Objects):
		return ForcesDestructive
	}
	return ForcesInPlace
}

// restarts reports whether anything has changed, in the block at path, that is not inPlace.
func restarts(path string, fields []*api.FieldDiff, objects []*api.ObjectDiff) bool {
	fixed := func(name string) bool { return !slices.Contains(inPlace, path+name) }
	return slices.ContainsFunc(fields, func(f *api.FieldDiff) bool { return f.Type != None && fixed(f.Name) }) ||
		slices.ContainsFunc(objects, func(o *api.ObjectDiff) bool {
			return fixed(o.Name) && (o.Type != Edited || restarts(path+o.Name+".", o.Fields, o.Objects))
		})
}
