package server

import (
	"sync"

	"drover/internal/state"
)

// twins holds the state.Twin of each entry that this server has in Raft. An entry is known by its
// address: a leader's Raft applies the very bytes that it was given, and any other copy finds no twin.
type twins struct {
	mu sync.Mutex
	of map[*byte]state.Command
}

func (t *twins) add(entry []byte, twin state.Command) {
	if twin == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.of == nil {
		t.of = map[*byte]state.Command{}
	}
	t.of[&entry[0]] = twin
}

// take returns an entry's twin, or nil, and forgets it.
func (t *twins) take(entry []byte) state.Command {
	if len(entry) == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	twin := t.of[&entry[0]]
	delete(t.of, &entry[0])
	return twin
}
