package unhurried

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// slack is how late a timer may ring. Go's own timers are no finer while it waits for the network.
const slack = time.Millisecond

// Threads gives every thread the policy SCHED_BATCH and, with CAP_SYS_NICE, a timer slack. It leaves
// a thread that has a policy already. New threads inherit both, and so do child processes.
func Threads() (err error) {
	for seen, more := map[string]bool{}, true; more; { // one that is not yet changed may start another
		threads, listErr := os.ReadDir("/proc/self/task")
		if more = false; listErr != nil {
			return listErr
		}
		for _, thread := range threads {
			if !seen[thread.Name()] {
				seen[thread.Name()], more = true, true
				err = errors.Join(err, change(thread.Name()))
			}
		}
	}
	return err
}

func change(thread string) error {
	id, err := strconv.Atoi(thread)
	if err != nil {
		return err
	}
	attr, err := unix.SchedGetAttr(id, 0)
	if err != nil || attr.Policy != unix.SCHED_NORMAL {
		return os.NewSyscallError("sched_getattr", err)
	}
	attr.Policy = unix.SCHED_BATCH
	if err := unix.SchedSetAttr(id, attr, 0); err != nil {
		return os.NewSyscallError("sched_setattr", err)
	}
	return os.WriteFile("/proc/"+thread+"/timerslack_ns", strconv.AppendInt(nil, slack.Nanoseconds(), 10), 0)
}
