package scheduler

import "math"

// Pace is how much of a tenant's work is under way at once. Entries are applied one
// after another, so the larger they are, the longer another tenant's waits.
type Pace struct {
	// One plan places or changes at most Slice allocations or, of a job so large that this is more, one part in Parts.
	Slice, Parts int
	// Ahead is how many allocations may be on their way to the log before more must wait.
	Ahead int
}

// EntryAllocs is what a log entry counts for toward Ahead, beyond its allocations.
const EntryAllocs = 4

// Each pace buys a shorter wait with a lower rate of placement.
var (
	// Alone is for when one namespace has the servers to itself.
	Alone = Pace{Slice: 1024, Parts: 8, Ahead: math.MaxInt}
	// Crowded is for when several write.
	Crowded = Pace{Slice: 128, Parts: 64, Ahead: 256}
	// Reserved is for when one of those has dedicated workers, which are no use if their plans then wait.
	Reserved = Pace{Slice: 64, Parts: 128, Ahead: 64}
)
