package state

import (
	"iter"

	"drover/internal/model"
)

// members is the rows of one kind that belong to jobs. It is ordered job by job, and finds them by ID too.
type members[V any] struct {
	byJob index[memberKey, V]
	keys  locator
}

func newMembers[V any]() members[V] { return members[V]{newIndex(byMember[V]), newLocator()} }

func (m *members[V]) freeze() members[V] { return members[V]{m.byJob.freeze(), m.keys.freeze()} }

// set replaces was with now. Either may be nil.
func (m *members[V]) set(key memberKey, was, now *V) {
	if now == nil {
		m.keys.remove(key)
	} else if was == nil {
		m.keys.add(key)
	}
	m.byJob.set(key, now)
}

func (m *members[V]) get(id model.ID) *V {
	if key, found := m.keys.find(id); found {
		return m.byJob.get(key)
	}
	return nil
}

// from yields the rows from an ID on.
func (m *members[V]) from(id model.ID) iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for key := range m.keys.from(id) {
			if row := m.byJob.get(key); row != nil && !yield(row) {
				return
			}
		}
	}
}

// of yields the rows of all versions of a job, by ID.
func (m *members[V]) of(job *model.Job) iter.Seq[*V] {
	return m.byJob.from(keyIn(job, model.ID{}), func(k memberKey) bool { return k.job == job.CreateIndex })
}
