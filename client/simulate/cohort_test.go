package simulate

import (
	"testing"
	"time"

	"drover/internal/model"
)

func TestATaskThatExitsBadlyFailsItsAllocation(t *testing.T) {
	start := model.Now()
	c := newCohort([]taskOutline{
		{Name: "crash", Meta: map[string]string{runForKey: "1s", exitCodeKey: "3"}}, {Name: "beside"},
	}, start)
	if c.status != model.AllocRunning {
		t.Errorf("it starts as %v", c.status)
	}
	c.settle(start.Add(time.Second), 0)
	tasks, err := c.packed.Unpack()
	if err != nil || c.status != model.AllocFailed || !tasks[0].Failed || tasks[0].Events[2].ExitCode != 3 || tasks[1].Phase != model.TaskDead {
		t.Errorf("it ends as %v with %+v, %v", c.status, tasks, err)
	}
}
