package server

import (
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// leases is when each lock of a variable was last renewed. Only the leader keeps
// it, and a new one counts from when it took over, so a lock never ends early.
type leases struct {
	mu      sync.Mutex
	renewed map[model.ID]time.Time
}

// RenewLock starts a lock's TTL afresh, and reports false if that had run out.
func (s *Server) RenewLock(lock *model.VariableLock) bool {
	l := &s.secrets.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	// One that has no lease yet is about to be given a whole one.
	last, known := l.renewed[lock.ID]
	if known && time.Since(last) > lock.TTL {
		return false
	} else if known {
		l.renewed[lock.ID] = time.Now()
	}
	return true
}

// review keeps a lease for each lock of a state and no other. It returns the
// variables whose TTL and delay have passed, and how long until the next one's may.
func (l *leases) review(snap *state.Snapshot) (lapsed []*model.Variable, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	renewed, wait := map[model.ID]time.Time{}, time.Hour
	for v := range snap.LockedVariables() {
		last, known := l.renewed[v.Lock.ID]
		if !known {
			last = time.Now()
		}
		renewed[v.Lock.ID] = last
		left := time.Until(last.Add(v.Lock.TTL + v.Lock.Delay))
		if left <= 0 {
			lapsed = append(lapsed, v)
		}
		wait = min(wait, left)
	}
	l.renewed = renewed
	return lapsed, wait
}

func (l *leases) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = nil
}

func (t *term) expireLocks() {
	defer t.secrets.leases.forget()
	changed, stop := t.State().Watch(state.Topic{Table: state.Variables})
	defer stop()
	for t.ctx.Err() == nil {
		lapsed, wait := t.secrets.leases.review(t.State().Snapshot())
		for _, v := range lapsed {
			if _, err := t.Apply(t.ctx, v.Namespace, &state.ReleaseLock{Key: v.VariableKey, Lock: v.Lock.ID}); err != nil {
				t.log.Debug("cannot release a lapsed lock yet", "path", v.Path, "error", err)
			}
		}
		select {
		case <-changed:
		case <-time.After(max(wait, retryPause)):
		case <-t.ctx.Done():
		}
	}
}
