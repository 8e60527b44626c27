package view

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
)

// Summary counts a job's allocations.
func (v *View) Summary(record *state.JobRecord) *api.JobSummary {
	out := v.PolledSummary(record).JobSummary
	out.Summary = make(map[string]api.TaskGroupSummary, len(record.Groups))
	for i := range record.Groups {
		out.Summary[record.Groups[i].Name] = counts(&record.Groups[i])
	}
	return &out
}

// PolledSummary has the JSON of an api.JobSummary, without a map to make for each of clients' many polls.
type PolledSummary struct {
	api.JobSummary
	Summary groupCounts
}

// PolledSummary is Summary for an answer of its own.
func (v *View) PolledSummary(record *state.JobRecord) *PolledSummary {
	children := record.Children
	return &PolledSummary{Summary: record.Groups, JobSummary: api.JobSummary{
		JobID: record.Job.ID, Namespace: v.NamespaceName(record.Job.Namespace),
		Children:    &api.JobChildrenSummary{Pending: int64(children.Pending), Running: int64(children.Running), Dead: int64(children.Dead)},
		CreateIndex: record.Job.CreateIndex, ModifyIndex: record.ModifyIndex,
	}}
}

type groupCounts []state.GroupSummary

func (groups groupCounts) MarshalJSONTo(out *jsontext.Encoder) error {
	err := out.WriteToken(jsontext.BeginObject)
	for i := 0; err == nil && i < len(groups); i++ {
		err = cmp.Or(out.WriteToken(jsontext.String(groups[i].Name)), json.MarshalEncode(out, new(counts(&groups[i]))))
	}
	return cmp.Or(err, out.WriteToken(jsontext.EndObject))
}

func counts(g *state.GroupSummary) api.TaskGroupSummary {
	return api.TaskGroupSummary{
		Queued:   g.Queued,
		Starting: g.ByStatus[model.AllocPending],
		Running:  g.ByStatus[model.AllocRunning],
		Unknown:  g.ByStatus[model.AllocUnknown],
		Complete: g.ByStatus[model.AllocComplete],
		Failed:   g.ByStatus[model.AllocFailed],
		Lost:     g.ByStatus[model.AllocLost],
	}
}
