package consensus

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

const (
	cacheBytes    = 2 << 20
	entryOverhead = 128 // about the size of a raft.Log
)

// logCache keeps the newest entries, which replication reads back at once. Unlike
// raft.LogCache it is bounded in bytes, since entries differ a thousandfold in size.
type logCache struct {
	raft.LogStore
	written atomic.Int64 // bytes, since the server started

	mu     sync.RWMutex
	newest []raft.Log // with consecutive indexes
	size   int
}

func newLogCache(store raft.LogStore) *logCache { return &logCache{LogStore: store} }

func entrySize(log *raft.Log) int { return cap(log.Data) + entryOverhead }

// IsMonotonic has Raft empty the log when it installs a snapshot, leaving no gap.
func (c *logCache) IsMonotonic() bool { return true }

func (c *logCache) GetLog(index uint64, log *raft.Log) error {
	c.mu.RLock()
	if len(c.newest) > 0 && index >= c.newest[0].Index && index <= c.newest[len(c.newest)-1].Index {
		*log = c.newest[index-c.newest[0].Index]
		c.mu.RUnlock()
		return nil
	}
	c.mu.RUnlock()
	return c.LogStore.GetLog(index, log)
}

func (c *logCache) StoreLog(log *raft.Log) error { return c.StoreLogs([]*raft.Log{log}) }

func (c *logCache) StoreLogs(logs []*raft.Log) error {
	if err := c.LogStore.StoreLogs(logs); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, log := range logs {
		if n := len(c.newest); n > 0 && c.newest[n-1].Index+1 != log.Index {
			c.newest, c.size = nil, 0
		}
		c.newest = append(c.newest, *log)
		c.size += entrySize(log)
		c.written.Add(int64(entrySize(log)))
	}
	for c.size > cacheBytes {
		c.size -= entrySize(&c.newest[0])
		c.newest[0] = raft.Log{}
		c.newest = c.newest[1:]
	}
	return nil
}

func (c *logCache) DeleteRange(from, to uint64) error {
	c.mu.Lock()
	c.newest, c.size = nil, 0
	c.mu.Unlock()
	return c.LogStore.DeleteRange(from, to)
}
