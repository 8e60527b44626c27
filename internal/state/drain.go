package state

import "drover/internal/model"

// SetDrain starts, changes or, with a nil Drain, cancels a node's drain. The
// scheduler moves the work; the drain ends here, when the last of it has exited.
type SetDrain struct {
	Node         model.ID
	Drain        *model.Drain // with Deadline and IgnoreSystemJobs
	MarkEligible bool         // when cancelling
	Accessor     model.ID
	Meta         map[string]string
}

func (c *SetDrain) apply(db *db) error {
	was := db.Node(c.Node)
	if was == nil {
		return errNoNode
	}
	if c.Drain == nil && was.Drain == nil {
		if !c.MarkEligible {
			return nil
		}
		return (&SetEligibility{Node: c.Node, Eligible: true}).apply(db)
	}

	record := &model.DrainRecord{Outcome: model.DrainRunning, StartedAt: db.Time, UpdatedAt: db.Time, Accessor: c.Accessor, Meta: c.Meta}
	if was.Drain != nil {
		record.StartedAt = was.Drain.StartedAt
		if len(c.Meta) == 0 {
			record.Meta = was.LastDrain.Meta
		}
	}
	if c.Drain == nil {
		record.Outcome = model.DrainCanceled
		now := db.withEvent(was, "Drain", "Node drain disabled")
		now.Drain, now.LastDrain, now.Ineligible = nil, record, !c.MarkEligible
		db.putNode(was, now)
		return nil
	}

	drain := &model.Drain{Deadline: c.Drain.Deadline, IgnoreSystemJobs: c.Drain.IgnoreSystemJobs, StartedAt: record.StartedAt}
	if drain.Deadline != 0 {
		drain.ForceAt = db.Time.Add(max(drain.Deadline, 0))
	}
	now := db.withEvent(was, "Drain", "Node drain strategy set")
	now.Drain, now.LastDrain, now.Ineligible = drain, record, true
	db.putNode(was, now)
	db.advanceDrain(now)
	return nil
}

func (db *db) advanceDrain(was *model.Node) {
	systemLeft := false
	for a := range db.NodeAllocs(was.ID) {
		switch {
		case a.Status.Terminal():
		case !a.Job.Type.PerNode():
			return
		case !was.Drain.IgnoreSystemJobs:
			systemLeft = true
		}
	}
	if !systemLeft {
		now := db.withEvent(was, "Drain", "Node drain complete")
		now.Drain, now.LastDrain = nil, new(*was.LastDrain)
		now.LastDrain.Outcome, now.LastDrain.UpdatedAt = model.DrainComplete, db.Time
		db.putNode(was, now)
	} else if !was.Drain.SystemTurn {
		now := new(*was)
		now.Drain = new(*was.Drain)
		now.Drain.SystemTurn = true
		db.putNode(was, now)
	}
}
