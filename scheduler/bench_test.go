package scheduler

import (
	"fmt"
	"testing"

	"drover/internal/model"
	"drover/internal/state"
)

// benchWorld has nodes in 20 racks, each with room for 200 allocations.
func benchWorld(b *testing.B, nodes int) *world {
	w := newWorld(b, 1, Alone.Slice)
	w.onCommit = func(state.Commit) {}
	for i := range nodes {
		_, opts := parseLine(fmt.Sprintf("cpu=20000 memory=20000 disk=20000 meta.rack=r%d", i%20))
		w.addNode(model.DefaultPool, describeNode(opts))
	}
	return w
}

// BenchmarkPlace times jobs from their log entry until every allocation is in the
// state: scheduling, encoding and applying, on one core, with no Raft or disk.
func BenchmarkPlace(b *testing.B) {
	for _, tc := range []struct {
		nodes, jobs int
		job         string
	}{
		{1000, 50, "count=1000"}, {10000, 50, "count=1000"}, {1000, 1, "count=50000"},
		{1000, 5000, "count=1"}, {1000, 50, "count=1000 spread=meta.rack"}, {10000, 5, "type=system"},
	} {
		b.Run(fmt.Sprintf("nodes=%d/jobs=%d/%s", tc.nodes, tc.jobs, tc.job), func(b *testing.B) {
			_, opts := parseLine(tc.job)
			placed := 0
			for range b.N {
				b.StopTimer()
				w := benchWorld(b, tc.nodes)
				b.StartTimer()
				for i := range tc.jobs {
					w.must(&state.RegisterJob{Job: w.job(fmt.Sprint("job", i), opts), Eval: w.newID()})
					w.settle()
				}
				placed += w.snap().Counts()["allocations"]
			}
			b.ReportMetric(float64(placed)/b.Elapsed().Seconds(), "placed/s")
		})
	}
}
