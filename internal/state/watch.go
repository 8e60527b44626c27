package state

import (
	"sync"

	"drover/internal/model"
)

// Topic is something to wait on. Set one field.
type Topic struct {
	Table    Table
	Job      model.JobKey // the job, its allocations and its evaluations
	ID       model.ID     // an allocation, an evaluation, a deployment, or a node with its allocations
	Variable model.VariableKey
	Rights   bool // Cluster.RightsIndex
}

// Watch returns a channel that receives after each Publish that touches topic,
// with several folded into one, until stop is called. Watch first and read second.
func (s *Store) Watch(topic Topic) (changed <-chan struct{}, stop func()) {
	w := &s.watches
	ch := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.topics == nil {
		w.topics = map[Topic]map[chan struct{}]bool{}
	}
	if w.topics[topic] == nil {
		w.topics[topic] = map[chan struct{}]bool{}
	}
	w.topics[topic][ch] = true
	w.onIDs += model.OneIf(!topic.ID.IsZero())
	return ch, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.onIDs -= model.OneIf(!topic.ID.IsZero())
		if delete(w.topics[topic], ch); len(w.topics[topic]) == 0 {
			delete(w.topics, topic)
		}
	}
}

type watches struct {
	mu     sync.Mutex
	topics map[Topic]map[chan struct{}]bool
	onIDs  int
}

func (w *watches) notify(commit Commit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if commit.Restored {
		for topic := range w.topics {
			w.wake(topic)
		}
		return
	}
	for table := range tableCount {
		if commit.Before.changed[table] != commit.After.changed[table] {
			w.wake(Topic{Table: table})
		}
	}
	if commit.Before.Cluster.RightsIndex != commit.After.Cluster.RightsIndex {
		w.wake(Topic{Rights: true})
	}
	for _, entry := range commit.Entries {
		for _, c := range entry.Jobs {
			w.wake(Topic{Job: c.Row().Job.JobKey})
		}
		for _, c := range entry.Variables {
			w.wake(Topic{Variable: c.Row().VariableKey})
		}
		if w.onIDs > 0 {
			w.wakeIDs(entry)
		}
	}
}

func (w *watches) wakeIDs(entry *Changes) {
	for _, c := range entry.Nodes {
		w.wake(Topic{ID: c.Row().ID})
	}
	for _, c := range entry.Evals {
		w.wake(Topic{ID: c.Row().ID})
	}
	for _, c := range entry.Deployments {
		w.wake(Topic{ID: c.Row().ID})
	}
	for _, c := range entry.Allocs {
		w.wake(Topic{ID: c.Row().ID})
		w.wake(Topic{ID: c.Row().Node})
	}
}

func (w *watches) wake(topic Topic) {
	for ch := range w.topics[topic] {
		select {
		case ch <- struct{}{}:
		default:
		}
	}
}
