package model

import (
	"sync"
	"time"
)

// Time is nanoseconds since 1970. Zero means unset.
type Time int64

// TimeOf converts t.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Add returns the time d after t, or the last time there is.
func (t Time) Add(d time.Duration) Time {
	if sum := t + Time(d); d < 0 || sum >= t {
		return sum
	}
	return 1<<63 - 1
}

// Std converts t, and zero to the zero time.Time.
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(t)).UTC()
}

// ahead is a time of the cluster's that was later than this machine's, and when it was seen.
var ahead struct {
	sync.Mutex
	time Time
	seen time.Time
}

// Now reads the clock. The state store and the scheduler's decisions never do.
//
// The cluster's time never goes back, so after a leader's clock has jumped forward
// and been corrected, it is ahead of every machine's. Waiting for those to catch up
// would stop every timer. Now runs on from it instead, a tenth slow until they meet.
func Now() Time {
	ahead.Lock()
	defer ahead.Unlock()
	return read(time.Now())
}

func read(wall time.Time) Time {
	if ahead.time == 0 {
		return TimeOf(wall)
	}
	return max(TimeOf(wall), ahead.time.Add(wall.Sub(ahead.seen)/10*9))
}

// Witness tells Now of a time that the cluster has reached.
func Witness(t Time) {
	ahead.Lock()
	defer ahead.Unlock()
	if wall := time.Now(); t > read(wall) {
		ahead.time, ahead.seen = t, wall
	}
}
