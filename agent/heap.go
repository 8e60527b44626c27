package agent

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// heapHeadroom is how far a server's heap may grow between collections, beyond doubling. Each collection
// scans a stack for every node, however little garbage there is, so a small heap would be collected too often.
const heapHeadroom = 48 << 20

// keepHeadroom sets the collector's pace after each collection, unless the operator has set it.
func keepHeadroom() {
	if os.Getenv("GOGC") != "" {
		return
	}
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	size := max(scanned[0].Value.Uint64()+scanned[1].Value.Uint64(), 8<<20) // the runtime's least heap grows with the percentage too
	debug.SetGCPercent(int(100 + 100*heapHeadroom/size))
	runtime.AddCleanup(new(*byte), func(struct{}) { keepHeadroom() }, struct{}{})
}
