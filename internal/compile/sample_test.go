package compile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/jobspec"
	"drover/internal/model"
)

// TestJobFiles counts how many of a folder's job files are accepted, in a cluster that has
// their region and node pool, and demands that each comes back from a read unchanged.
func TestJobFiles(t *testing.T) {
	dir := os.Getenv("DROVER_JOB_FILES")
	if dir == "" {
		t.Skip("set DROVER_JOB_FILES to a folder of .hcl job files, and run with -v")
	}
	names, err := filepath.Glob(filepath.Join(dir, "*.hcl"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no job files in %s: %v", dir, err)
	}
	accepted := 0
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := jobspec.Parse(jobspec.Source{Name: name, Text: text})
		if err != nil {
			t.Fatal(err)
		}
		opts := Options{Region: *orDefault(parsed.Region, ""), Pool: func(string) (model.PoolID, bool) { return model.DefaultPool, true }}
		job, _, err := Job(parsed, opts)
		if err != nil {
			t.Logf("%s: %q", filepath.Base(name), Problems(err))
			continue
		}
		accepted++
		if again, _ := resubmit(t, job, opts); !cmp.Equal(job, again) {
			t.Errorf("%s changes when it is read and submitted again:\n%s", name, cmp.Diff(job, again))
		}
	}
	t.Logf("accepted %d of %d", accepted, len(names))
}
