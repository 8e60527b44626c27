package command

import (
	"encoding/csv"
	"strings"
	"testing"

	"drover/internal/wire/rest"
)

func TestNamesInCSVStayText(t *testing.T) {
	for job, want := range map[string]string{
		"web-1": "web-1", "=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", " =a": "' =a",
		"\t=a": `\t=a`, "a\n=b": `a\n=b`, `a,"b`: `a,"b`, "a;=b": "a;'=b", "": "(other jobs)",
	} {
		serve(t, routes{"GET /v1/usage": always(rest.UsageReport{By: "job", Rows: []rest.UsageRow{{Namespace: "-eng", Job: job, Usage: rest.Usage{Cost: 1e-7}}}})})
		got := run(t.Context(), "", "namespace", "usage", "-by", "job", "-format", "csv", "eng")
		got.expect(t, 0, "namespace,job,core_seconds,gib_seconds,gpu_seconds,cost,from,to\n'-eng,", ",0.0000001,")
		if records, err := csv.NewReader(strings.NewReader(got.stdout)).ReadAll(); err != nil || records[1][1] != want {
			t.Errorf("job %q is written as %q, want %q (%v)", job, records, want, err)
		}
	}
}
