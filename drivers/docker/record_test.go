package docker

import (
	"encoding/binary"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

func TestFormat1IsRead(t *testing.T) {
	const dir = "testdata/v1"
	rec, err := readRecord(dir)
	if diff := cmp.Diff(record{
		Version: 1, Container: "c0ffee", Image: "sha256:01", StartedAt: 10, StopSignal: 15, OwnCores: true, Address: "192.0.2.2", Boot: "b007",
		TTY: true, LogDir: "/data/alloc/logs", LogName: "web", Logs: model.Logs{MaxFiles: 2, MaxFileMB: 3},
		Exit: &ending{Code: 137, Time: 11, OOM: true, Error: "why"}, Removed: true,
	}, rec); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if diff := cmp.Diff(pulledImages{
		Version: 1, Tags: map[string][]string{"sha256:01": {"web:1"}}, Private: map[string][]string{"sha256:01": {"eng"}},
	}, newImages(&Driver{dir: dir}).kept); diff != "" {
		t.Error(diff)
	}
	var cursors [2]cursor
	data, _ := os.ReadFile(dir + "/" + cursorName)
	_, err = binary.Decode(data, binary.LittleEndian, &cursors)
	if err != nil || cursors != [2]cursor{{Time: 1, Count: 2, File: 3, Size: 4}, {Time: 5, Count: 6, File: 7, Size: 8}} {
		t.Errorf("the cursors are %v, %v", cursors, err)
	}
}
