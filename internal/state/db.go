package state

import (
	"slices"

	"drover/internal/model"
	"drover/namespace"
	"drover/nodepool"
)

// db is the writer's side of the state. Every write goes through a put method,
// which takes the row as it was and as it shall be (either may be nil), and keeps
// indexes, totals and the list of changes in step. A put method owns the new row.
type db struct {
	Snapshot
	usage map[model.ID]*model.Usage // the live claims on each node that has any
	books *namespace.Books

	commons commons

	// These last for one entry.
	changes    *Changes
	editing    map[uint64]*JobRecord // by CreateIndex: the copies in changes.Jobs
	emptied    []model.ID            // nodes on which an allocation ended
	metered    []heldChange
	handedOver []*model.Job // in which an allocation with a second copy ended
}

func newDB() *db {
	db := &db{
		Snapshot: emptySnapshot(),
		usage:    map[model.ID]*model.Usage{},
		changes:  new(Changes),
		editing:  map[uint64]*JobRecord{},
	}
	db.books = namespace.NewBooks(&db.Snapshot)
	return db
}

func note[T any](db *db, table Table, list *[]Change[T], was, now *T) *T {
	db.changed[table] = db.Index
	change := Change[T]{was, now}
	*list = append(*list, change)
	return change.Row()
}

func (db *db) putPool(was, now *nodepool.Pool) {
	row := note(db, Pools, &db.changes.Pools, was, now)
	db.pools.set(row.ID, now)
	db.poolNames.set(row.Name, now)
}

func (db *db) putCredential(was, now *nodepool.Credential) {
	db.credentials.set(note(db, Credentials, &db.changes.Credentials, was, now).ID, now)
}

func (db *db) putJoinToken(id model.ID, now *nodepool.JoinToken) {
	db.changed[JoinTokens] = db.Index
	db.joinTokens.set(id, now)
}

func (db *db) putNode(was, now *model.Node) {
	if now != nil {
		now.ModifyIndex = db.Index
	}
	db.indexNode(note(db, Nodes, &db.changes.Nodes, was, now).ID, was, now)
}

func (db *db) indexNode(id model.ID, was, now *model.Node) {
	simulated := func(n *model.Node) int { return model.OneIf(n != nil && n.Simulated && n.Status == model.NodeReady) }
	db.simulated += simulated(now) - simulated(was)
	if now != nil && (was == nil || was.Info != now.Info) {
		db.commons.share(now.Info)
	}
	db.nodes.set(id, now)
}

func (db *db) putAlloc(was, now *model.Allocation) {
	if now != nil {
		now.ModifyIndex, now.ModifyTime = db.Index, db.Time
		if now.Status.Terminal() && now.EndedAt == 0 {
			now.EndedAt, now.ReadySince = db.Time, 0
		}
	}
	row := note(db, Allocs, &db.changes.Allocs, was, now)
	if was != nil && !was.Status.Terminal() && (now == nil || now.Status.Terminal()) {
		db.emptied = append(db.emptied, row.Node)
	}
	if record := db.editJob(row.Job.JobKey, row.Job.CreateIndex); record != nil {
		record.count(was, now)
	}
	db.meter(was, now)
	db.indexAlloc(row, was, now)
}

func (db *db) indexAlloc(row, was, now *model.Allocation) {
	db.allocs.set(keyIn(row.Job, row.ID), was, now)
	db.nodeAllocs.set(residentKey{row.Node, row.ID}, now)
	db.indexServices(was, now)
	db.book(was, now)

	switch wasLive, nowLive := was != nil && was.Live(), now != nil && now.Live(); {
	case nowLive && !wasLive:
		db.claim(row.Node, now.Claim())
	case wasLive && !nowLive:
		db.release(row.Node, was.Claim())
	}
}

func (db *db) claim(node model.ID, c model.Claim) *model.Usage {
	usage := db.usage[node]
	if usage == nil {
		usage = new(model.Usage)
		db.usage[node] = usage
	}
	usage.Add(c)
	return usage
}

func (db *db) release(node model.ID, c model.Claim) {
	usage := db.usage[node]
	if usage.Remove(c); usage.Resources == (model.Resources{}) {
		delete(db.usage, node)
	}
}

func (db *db) putEval(was, now *model.Evaluation) {
	if now != nil {
		now.CreateIndex, now.CreateTime = db.Index, db.Time
		now.Priority = db.Priority(now.Job.Namespace, now.Priority)
		if was != nil {
			now.CreateIndex, now.CreateTime = was.CreateIndex, was.CreateTime
		}
		now.ModifyIndex, now.ModifyTime = db.Index, db.Time
	}
	row := note(db, Evals, &db.changes.Evals, was, now)
	if record := db.editJob(row.Job, row.JobIndex); record != nil {
		record.OpenEvals += model.OneIf(now != nil && now.Status.Open()) - model.OneIf(was != nil && was.Status.Open())
	}
	db.indexEval(row, was, now)
}

func (db *db) indexEval(row, was, now *model.Evaluation) {
	db.evals.set(evalKey(row), was, now)
	db.evalAges.set(ageKey{row.CreateIndex, row.ID}, now)
}

// editJob returns this entry's own copy of a job's record, or nil if the job was purged.
func (db *db) editJob(key model.JobKey, createIndex uint64) *JobRecord {
	if record, ok := db.editing[createIndex]; ok {
		return record
	}
	was := db.Job(key)
	if was == nil || was.Job.CreateIndex != createIndex {
		db.editing[createIndex] = nil
		return nil
	}
	now := *was
	now.Groups = slices.Clone(was.Groups)
	db.putJob(was, &now)
	return &now
}

func (db *db) putJob(was, now *JobRecord) {
	job := note(db, Jobs, &db.changes.Jobs, was, now).Job
	db.editing[job.CreateIndex] = now
	db.indexJob(job, now)
}

func (db *db) indexJob(job *model.Job, now *JobRecord) {
	db.jobs.set(job.JobKey, now)
	if launch := job.Launch; launch != nil && launch.IdempotencyToken != "" {
		db.dispatched.set(dispatchKey(model.JobKey{Namespace: job.Namespace, ID: launch.Parent}, launch.IdempotencyToken), now)
	}
}

// settleJobs derives the status of each job that the entry touched.
func (db *db) settleJobs() {
	for _, c := range db.changes.Jobs {
		record := c.New
		if record == nil {
			db.addToTally(c.Old.Job.Namespace, -1, c.Old.tally())
			continue
		}
		record.ModifyIndex = db.Index
		record.dropIdleGroups()
		db.addToTally(record.Job.Namespace, 1, record.tally().Plus(-1, c.Old.tally()))
		if status := record.status(); status != record.Status || record.Job.ModifyIndex == db.Index {
			record.Status, record.StatusIndex, record.StatusTime = status, db.Index, db.Time
		}
	}
	clear(db.editing)
}
