package logrotate

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"
)

func TestAPlantedNumberCostsNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := os.OpenRoot(".")
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	for _, name := range []string{"out.0", "out.999999999999"} {
		if err := dir.WriteFile(name, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var limits atomic.Pointer[Limits]
	limits.Store(&Limits{Files: 2, FileBytes: 2})
	w, err := Open(dir, "out", &limits)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	_, err = w.Write([]byte("a\nb\n"))
	if left, _ := os.ReadDir("."); err != nil || fmt.Sprint(left) != "[- out.1000000000000 - out.999999999999]" {
		t.Errorf("left %v, %v", left, err)
	}
}
