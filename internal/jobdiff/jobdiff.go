// Package jobdiff compares two versions of a job, in the shape that job plan and
// job history print. It works by reflection, so a new field needs no code here.
package jobdiff

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// The values of a diff's Type.
const (
	None    = "None"
	Added   = "Added"
	Deleted = "Deleted"
	Edited  = "Edited"
)

// The fields that are not compared, or not as plain fields.
var (
	jobOmits = []string{
		"ID", "TaskGroups",
		"Update", "Reschedule", "Migrate", // each group has them merged in
		"Status", "StatusDescription", "Stable", "Version", "VersionTag", "SubmitTime",
		"CreateIndex", "ModifyIndex", "JobModifyIndex", "NomadTokenID",
	}
	groupOmits = []string{"Name", "Tasks"}
	taskOmits  = []string{"Name"}
)

// Diff compares two canonical jobs, either of which may be nil. Every group and
// task is in the result, changed or not.
func Diff(old, next *api.Job) *api.JobDiff {
	diff := &api.JobDiff{}
	diff.Type, diff.Fields, diff.Objects = block(old, next, jobOmits)
	groups := map[string]pair[api.TaskGroup]{}
	for side, job := range []*api.Job{old, next} {
		if job != nil {
			diff.ID = *job.ID
			for _, g := range job.TaskGroups {
				groups[*g.Name] = groups[*g.Name].with(side, g)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group := diffGroup(name, groups[name])
		diff.TaskGroups = append(diff.TaskGroups, group)
		diff.Type = including(diff.Type, group.Type)
	}
	return diff
}

func diffGroup(name string, groups pair[api.TaskGroup]) *api.TaskGroupDiff {
	diff := &api.TaskGroupDiff{Name: name}
	diff.Type, diff.Fields, diff.Objects = block(groups[0], groups[1], groupOmits)
	tasks := map[string]pair[api.Task]{}
	for side, g := range groups {
		if g != nil {
			for _, t := range g.Tasks {
				tasks[t.Name] = tasks[t.Name].with(side, t)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tasks)) {
		task := &api.TaskDiff{Name: name}
		task.Type, task.Fields, task.Objects = block(tasks[name][0], tasks[name][1], taskOmits)
		diff.Tasks = append(diff.Tasks, task)
		diff.Type = including(diff.Type, task.Type)
	}
	return diff
}

// pair is the old and the new version of something; nil where there is none.
type pair[T any] [2]*T

func (p pair[T]) with(side int, v *T) pair[T] {
	p[side] = v
	return p
}

// block compares a job, group or task. Unlike an object, it shows only the fields that changed.
func block[T any](old, next *T, omit []string) (string, []*api.FieldDiff, []*api.ObjectDiff) {
	diff := compare("", flatten(reflect.ValueOf(old), omit), flatten(reflect.ValueOf(next), omit))
	changed := slices.DeleteFunc(diff.Fields, func(f *api.FieldDiff) bool { return f.Type == None })
	return diff.Type, changed, diff.Objects
}

// including returns the type of a diff once that of one of its parts is counted in.
func including(whole, part string) string {
	if whole == None && part != None {
		return Edited
	}
	return whole
}
