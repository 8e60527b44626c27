package state

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
	"drover/nodepool"
)

// SchedulerConfig is the cluster's scheduler configuration.
type SchedulerConfig struct {
	Scheduling nodepool.Scheduling
	RejectJobs bool // only management tokens may submit, dispatch or scale
	Paused     bool // no job is scheduled

	CreateIndex, ModifyIndex uint64
}

// SchedulerConfig returns the configuration, with defaults.
func (s *Snapshot) SchedulerConfig() SchedulerConfig {
	config := SchedulerConfig{CreateIndex: 1, ModifyIndex: 1}
	if s.Cluster.Scheduler != nil {
		config = *s.Cluster.Scheduler
	}
	config.Scheduling = config.Scheduling.Over(nodepool.DefaultScheduling)
	return config
}

// SchedulingIn returns how work is placed in a pool.
func (s *Snapshot) SchedulingIn(id model.PoolID) nodepool.Scheduling {
	scheduling := s.SchedulerConfig().Scheduling
	if pool := s.Pool(id); pool != nil {
		return pool.Scheduling.Over(scheduling)
	}
	return scheduling
}

// ErrConfigChanged refuses a check-and-set of the scheduler's configuration.
var ErrConfigChanged = refusal.Conflict.Errorf("the scheduler configuration has changed")

// SetSchedulerConfig replaces the configuration.
type SetSchedulerConfig struct {
	Act
	Config SchedulerConfig
	// IfIndex refuses it with ErrConfigChanged, unless it is 0 or the present one's ModifyIndex.
	IfIndex uint64
}

func (c *SetSchedulerConfig) apply(db *db) error {
	was := db.SchedulerConfig()
	if c.IfIndex != 0 && c.IfIndex != was.ModifyIndex {
		return ErrConfigChanged
	}
	c.Config.CreateIndex, c.Config.ModifyIndex = was.CreateIndex, db.Index
	db.Cluster.Scheduler, db.changed[Pools] = &c.Config, db.Index
	return nil
}

// PoolTerms implements namespace.World. A pool that is being replaced goes by its successor's name, and so its quotas.
func (s *Snapshot) PoolTerms(id model.PoolID) (name string, discountBelow int) {
	if pool := s.Pool(id); pool != nil {
		return cmp.Or(s.Pool(s.Successor(id)), pool).Name, pool.Price.DiscountBelow()
	}
	return "", 0
}

// PoolCapacity returns what a pool's ready nodes have in all or, if that is more, what
// its machines would have at their most, were each like its smallest node, or the last that it had.
func (s *Snapshot) PoolCapacity(id model.PoolID) (sum namespace.Amount) {
	var least *namespace.Amount
	for node := range s.nodes.all() {
		if node.Pool != id || node.Status != model.NodeReady {
			continue
		}
		offered := namespace.Offered(node.Info)
		sum, least = sum.Plus(1, offered), cmp.Or(least, &offered)
		for d := range offered {
			least[d] = min(least[d], offered[d])
		}
	}
	pool := s.Pool(id)
	if pool == nil || pool.Machines == nil {
		return sum
	}
	if shape := s.Shape(pool); least == nil && shape != nil {
		least = new(namespace.Offered(shape.Info))
	}
	if least != nil {
		for d := range sum {
			sum[d] = max(sum[d], int64(pool.Machines.Most())*least[d])
		}
	}
	return sum
}

// Priority returns what a priority counts as in a namespace today.
func (s *Snapshot) Priority(in model.NamespaceID, asked int) int {
	return s.Chain(s.Namespace(in)).Priorities().Clamp(asked)
}

// Original returns the live allocation that a successor of previous would stand beside,
// as in a drain, or nil. Copies that failed in between are passed over.
func (s *Snapshot) Original(previous model.ID) *model.Allocation {
	a := s.Alloc(previous)
	for a != nil && a.Shadow && !a.Live() {
		a = s.Alloc(a.Previous)
	}
	if a == nil || a.Shadow || !a.Live() {
		return nil
	}
	return a
}

// Reopens reports whether an entry changed what namespace.Books sort by.
func (c *Changes) Reopens() bool {
	return len(c.Pools) > 0 || slices.ContainsFunc(c.Namespaces, func(c Change[namespace.Namespace]) bool { return namespace.Reopens(c.Old, c.New) })
}

func (db *db) book(was, now *model.Allocation) {
	if old, entry := namespace.EntryOf(was), namespace.EntryOf(now); old != entry {
		db.books.Post(old, -1)
		db.books.Post(entry, 1)
	}
	if was != nil && was.Live() && !was.Next.IsZero() && (now == nil || !now.Live() || now.Next.IsZero()) && !slices.Contains(db.handedOver, was.Job) {
		db.handedOver = append(db.handedOver, was.Job)
	}
}

// settleBooks lets a migration's second copy count once the first has gone.
func (db *db) settleBooks() {
	for _, job := range db.handedOver {
		for _, a := range slices.Collect(db.JobAllocs(job)) {
			if !a.Shadow || !a.Live() {
				continue
			}
			if original := db.Original(a.Previous); original == nil || original.Next.IsZero() {
				now := *a
				now.Shadow = false
				db.putAlloc(a, &now)
			}
		}
	}
	db.handedOver = nil
	if db.changes.Reopens() {
		db.books.Reopen()
	}
}

// poolOf returns the pool of an allocation that was stored before they had one.
func (s *Snapshot) poolOf(a *model.Allocation) model.PoolID {
	if node := s.Node(a.Node); node != nil {
		return node.Pool
	}
	return a.Job.Pool
}
