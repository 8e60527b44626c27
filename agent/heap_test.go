package agent

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomStaysTheSameAsTheHeapGrows(t *testing.T) {
	t.Setenv("GOGC", "")
	keepHeadroom()
	for _, size := range []int{16 << 20, 128 << 20} {
		held := make([]byte, size)
		heap := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
		// The pace follows a collection, with nothing to wait on but the next.
		for deadline := time.Now().Add(time.Minute); ; {
			runtime.GC()
			metrics.Read(heap)
			extra := int64(heap[0].Value.Uint64()) - 2*int64(heap[1].Value.Uint64())
			if extra > heapHeadroom*3/4 && extra < heapHeadroom*5/4 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("a heap of %d bytes may grow by %d more than itself", size, extra)
			}
		}
		runtime.KeepAlive(held)
	}
}
