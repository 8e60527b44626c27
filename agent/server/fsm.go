package server

import (
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"drover/internal/model"
	"drover/internal/state"
)

// fsm lets Raft drive the state store, and passes each commit on.
type fsm struct {
	store    *state.Store
	onCommit func(state.Commit)
	twins    twins

	mu     sync.Mutex // held from a publication until its observers have seen it
	leader func(state.Commit)
}

// observe has start make the leader's observer from the present state, with no
// commit in between. With nil it removes the observer.
func (f *fsm) observe(start func(*state.Snapshot) func(state.Commit)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.leader = nil; start != nil {
		f.leader = start(f.store.Snapshot())
	}
}

func (f *fsm) announce(commit state.Commit) {
	model.Witness(commit.After.Time)
	if f.leader != nil {
		f.leader(commit)
	}
	if f.onCommit != nil {
		f.onCommit(commit)
	}
}

func (f *fsm) Apply(log *raft.Log) any { return f.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch answers each entry with nil or its refusal.
func (f *fsm) ApplyBatch(logs []*raft.Log) []any {
	answers := make([]any, len(logs))
	for i, log := range logs {
		if log.Type != raft.LogCommand {
			continue
		}
		err := f.store.ApplyTwin(log.Index, log.Data, f.twins.take(log.Data))
		if _, unreadable := errors.AsType[state.UnreadableError](err); unreadable {
			panic(err)
		}
		answers[i] = err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.announce(f.store.Publish())
	return answers
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return savedState{f.store.Snapshot()}, nil }

func (f *fsm) Restore(saved io.ReadCloser) error {
	defer saved.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	commit, err := f.store.Restore(saved)
	if err == nil {
		f.announce(commit)
	}
	return err
}

type savedState struct{ *state.Snapshot }

func (s savedState) Persist(sink raft.SnapshotSink) error {
	if err := s.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (savedState) Release() {}
