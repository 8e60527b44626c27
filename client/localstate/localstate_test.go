package localstate

import (
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.etcd.io/bbolt"

	"drover/client/restart"
	"drover/internal/model"
)

var create = flag.Bool("create", false, "write the golden file of a new format")

var sample = Contents{
	Meta: map[string]*string{"rack": new("r7"), "zone": nil},
	Allocs: []Alloc{{
		ID: model.ID{1}, Namespace: "eng/ml", Index: 2, Ports: []uint16{20001}, Previous: model.ID{2}, Stop: true, Ended: true, Collected: true,
		Job: &model.Job{JobKey: model.JobKey{Namespace: 7, ID: "train"}, Name: "Train", Type: model.Batch, Groups: []*model.Group{{
			Name: "g", Resources: model.Resources{CPU: 1, MemoryMB: 2, DiskMB: 3}, Ports: []model.Port{{Label: "http", To: 80}},
			Disconnect: model.Disconnect{StopAfter: time.Hour},
			Tasks: []*model.Task{{
				Name: "main", Driver: model.RawExecDriver, RawExec: &model.RawExec{Command: "sh", Args: []string{"-c"}},
				KillSignal: "SIGTERM", KillTimeout: time.Second, Logs: model.Logs{MaxFiles: 3, MaxFileMB: 4},
				Restart: model.Restart{Attempts: 2, Interval: time.Minute, Delay: time.Second, Fail: true},
			}},
		}}},
		Tasks: []Task{{
			Window: restart.Window{Start: 10, Failures: 1}, RestartAt: 11, Restarting: true,
			State: model.TaskState{
				Name: "main", Phase: model.TaskDead, Failed: true, Restarts: 1, StartedAt: 12, FinishedAt: 13, LastRestart: 14,
				Events: []model.TaskEvent{{Type: model.EventTerminated, Time: 15, Message: "m", ExitCode: 137, Signal: 9, FailsTask: true}},
			},
		}},
	}},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same(a, b Contents) string {
	return cmp.Diff(a, b, cmpopts.IgnoreUnexported(model.TaskState{}, model.TaskEvent{}, model.Hardware{}))
}

// written returns the bytes of a database that holds a sample.
func written(t *testing.T, sample Contents) []byte {
	dir := t.TempDir()
	store, _, err := Open(dir, slog.Default())
	check(t, err)
	store.Put(&sample.Allocs[0])
	store.Put(&Alloc{ID: model.ID{9}})
	check(t, store.Flush())
	store.Delete(model.ID{9})
	check(t, store.SetMeta(sample.Meta))
	check(t, store.Close())
	data, err := os.ReadFile(filepath.Join(dir, File))
	check(t, err)
	return data
}

// reopen reads a database of these bytes, and reports whether it was set aside.
func reopen(t *testing.T, data []byte) (contents Contents, setAside bool, err error) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, File), data, 0o600))
	store, contents, err := Open(dir, slog.New(slog.DiscardHandler))
	if err == nil {
		check(t, store.Close())
	}
	_, missing := os.Stat(filepath.Join(dir, File+".damaged"))
	return contents, missing == nil, err
}

func TestEveryFormatIsRead(t *testing.T) {
	files := map[string][]byte{"today's": written(t, sample)}
	if *create {
		check(t, os.WriteFile(fmt.Sprintf("testdata/format-%d.db", Format), files["today's"], 0o644))
	}
	for format := 1; format <= Format; format++ {
		name := fmt.Sprintf("testdata/format-%d.db", format)
		data, err := os.ReadFile(name)
		check(t, err)
		files[name] = data
	}
	for name, data := range files {
		contents, _, err := reopen(t, data)
		if diff := same(sample, contents); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestFieldsThatFormat1GainedAreRead(t *testing.T) {
	const name = "testdata/format-1-isolated.db"
	want := Contents{Meta: sample.Meta, Allocs: []Alloc{{
		ID: model.ID{1}, Canary: true, Inherited: true, Bequeathed: true, Dismantled: true, Address: "192.0.2.2", Failing: true,
		Hardware: &model.Hardware{Cores: []uint16{3}, CPU: 1000},
		Services: []model.Instance{{
			Name: "web", Task: "main", Address: "127.0.0.1", Port: 80, Tags: []string{"live"}, Meta: map[string]string{"k": "v"}, Passing: true,
		}},
		Job: &model.Job{Groups: []*model.Group{{Network: model.Network{Mode: model.BridgeMode}, Tasks: []*model.Task{
			{Name: "main", Driver: model.DockerDriver, Docker: &model.Docker{Image: "web:1"}},
			{Name: "side", Driver: model.ExecDriver, Exec: &model.Exec{Command: "sh"}},
		}}}},
		Tasks: []Task{{Unhealthy: true, Rerun: true, Fetched: 2, Renewals: map[string]model.Time{"vault": 16}}},
	}}}
	data, err := os.ReadFile(name)
	if *create && err != nil {
		data = written(t, want)
		err = os.WriteFile(name, data, 0o644)
	}
	check(t, err)
	got, _, err := reopen(t, data)
	if diff := same(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestCutFileIsWholeOrSetAside(t *testing.T) {
	data := written(t, sample)
	for size := 0; size < len(data); size += 2048 {
		contents, setAside, err := reopen(t, data[:size])
		want := sample
		if setAside {
			want = Contents{}
		}
		if diff := same(want, contents); err != nil || diff != "" {
			t.Errorf("cut to %d bytes: %v %s", size, err, diff)
		}
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), File)
	check(t, os.WriteFile(path, written(t, sample), 0o600))
	db, err := bbolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(nodeBucket).Put(formatKey, []byte("99")) }))
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	if _, setAside, err := reopen(t, data); setAside || err == nil || !strings.Contains(err.Error(), `format "99"`) {
		t.Errorf("set aside: %v; error: %v", setAside, err)
	}
}

func TestNoSoundFileIsTakenForDamaged(t *testing.T) {
	path, random := filepath.Join(t.TempDir(), File), rand.New(rand.NewPCG(1, 2))
	for round := range 60 { // its tree grows to three levels, and shrinks to nothing
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
		check(t, err)
		check(t, db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(allocsBucket)
			for range 400 {
				if key := fmt.Appendf(nil, "%016d", random.IntN(1000)); random.IntN(30) >= round {
					check(t, bucket.Put(key, make([]byte, random.IntN(1<<random.IntN(15)))))
				} else {
					check(t, bucket.Delete(key))
				}
			}
			return err
		}))
		check(t, db.Close())
		check(t, checkPages(path))
	}
}
