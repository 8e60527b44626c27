package model

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestClockRunsOnFromAJumpUntilTheMachineCatchesUp(t *testing.T) {
	t.Cleanup(func() { ahead.time = 0 })
	synctest.Test(t, func(t *testing.T) {
		jumped := Now().Add(time.Hour)
		Witness(jumped)
		time.Sleep(10 * time.Second)
		if got := time.Duration(Now() - jumped); got != 9*time.Second {
			t.Errorf("ten seconds after a jump, the clock has gone on by %v", got)
		}
		time.Sleep(10 * time.Hour)
		if got := time.Duration(Now() - TimeOf(time.Now())); got != 0 {
			t.Errorf("the clock is still %v ahead", got)
		}
	})
}
