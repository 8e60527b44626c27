package ui

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/hashicorp/nomad/api"
	"github.com/zclconf/go-cty/cty"
)

// jobFile is what the form holds, from editing through the plan to the run.
type jobFile struct {
	Namespace, Source, Variables string
	Scaled                       bool // the job has other counts by now
}

func (v *visit) jobFile() jobFile {
	return jobFile{Namespace: v.param("namespace"), Source: v.text("source"), Variables: v.text("variables")}
}

// variablesOf writes a submission's -var flags after its files of variables, as one more.
func variablesOf(s api.JobSubmission) string {
	var text strings.Builder
	text.WriteString(s.Variables)
	for _, name := range slices.Sorted(maps.Keys(s.VariableFlags)) {
		value := s.VariableFlags[name]
		if !strings.HasPrefix(value, "[") && !strings.HasPrefix(value, "{") { // a list or a map is HCL already
			value = string(hclwrite.TokensForValue(cty.StringVal(value)).Bytes())
		}
		fmt.Fprintf(&text, "%s = %s\n", name, value)
	}
	return text.String()
}

type definitionPage struct {
	jobHead
	File jobFile
}

func loadDefinition(v *visit) (p definitionPage, err error) {
	if p.jobHead, err = v.jobHead("Definition"); err == nil {
		p.File, err = v.fileOf(p.jobRef, p.Job)
	}
	return p, err
}

// fileOf returns the file that a job came from, or if that was not kept, the job as JSON.
// Scaling makes a version that has no file, so it looks back past those.
func (v *visit) fileOf(ref jobRef, job *api.Job) (jobFile, error) {
	for version := *job.Version; ; {
		var kept api.JobSubmission
		if err := optional(v.get(adding(ref.api("/submission"), "version", version), &kept)); err != nil || kept.Source != "" {
			return jobFile{ref.Namespace, kept.Source, variablesOf(kept), version != *job.Version}, err
		}
		pair, err := v.history(ref, fmt.Sprint(version), 2)
		if err != nil {
			return jobFile{}, err
		} else if len(pair.Diffs) == 0 || !onlyScales(pair.Diffs[0]) {
			break
		}
		version = *pair.Versions[1].Version
	}
	started := *job
	started.Stop = nil
	text, err := json.MarshalIndent(struct{ Job api.Job }{started}, "", "  ")
	return jobFile{Namespace: ref.Namespace, Source: string(text)}, err
}

// onlyScales reports whether a change is of nothing but counts, or of being stopped.
func onlyScales(diff *api.JobDiff) bool {
	const same = "None"
	beyond := func(name string, fields []*api.FieldDiff, objects []*api.ObjectDiff) bool {
		return slices.ContainsFunc(fields, func(f *api.FieldDiff) bool { return f.Type != same && f.Name != name }) ||
			slices.ContainsFunc(objects, func(o *api.ObjectDiff) bool { return o.Type != same })
	}
	return !beyond("Stop", diff.Fields, diff.Objects) && !slices.ContainsFunc(diff.TaskGroups, func(g *api.TaskGroupDiff) bool {
		return beyond("Count", g.Fields, g.Objects) || slices.ContainsFunc(g.Tasks, func(t *api.TaskDiff) bool { return t.Type != same })
	})
}
