package unhurried

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOldAndNewThreadsChangeButForOneWithAPolicy(t *testing.T) {
	runtime.LockOSThread() // for good, so that no other goroutine gets this thread
	if err := unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0); err != nil {
		t.Skip("this system sets no policy:", err)
	}
	privileged := os.Geteuid() == 0
	if err := Threads(); err != nil && privileged {
		t.Fatal(err)
	}

	var started, finish sync.WaitGroup
	finish.Add(1)
	defer finish.Done()
	for range 2 * runtime.NumCPU() {
		started.Add(1)
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			finish.Wait()
		}()
	}
	started.Wait()

	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		t.Fatal(err)
	}
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		want := uint32(unix.SCHED_BATCH)
		if id == unix.Gettid() {
			want = unix.SCHED_IDLE
		} else if got, err := os.ReadFile("/proc/" + thread.Name() + "/timerslack_ns"); privileged && string(got) != "1000000\n" {
			t.Errorf("thread %d has a slack of %q: %v", id, got, err)
		}
		if attr, err := unix.SchedGetAttr(id, 0); err != nil || attr.Policy != want {
			t.Errorf("thread %d has %+v, want policy %d: %v", id, attr, want, err)
		}
	}
}
