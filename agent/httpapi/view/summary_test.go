package view

import (
	"testing"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
)

func TestAPolledSummaryReadsAsASummary(t *testing.T) {
	v := Of(state.New().Snapshot(), nil)
	for _, groups := range [][]state.GroupSummary{nil, {{Name: `"web"`, Queued: 1}, {Name: "db", ByStatus: [model.AllocLost + 1]int{1, 2, 3}}}} {
		record := &state.JobRecord{Job: &model.Job{JobKey: model.JobKey{ID: "shop"}, CreateIndex: 7}, ModifyIndex: 9, Groups: groups}
		var read api.JobSummary
		text, err := jsonv1.Marshal(v.PolledSummary(record))
		if err == nil {
			err = jsonv1.Unmarshal(text, &read)
		}
		if diff := cmp.Diff(v.Summary(record), &read); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}
