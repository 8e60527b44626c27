package state

import (
	"errors"
	"fmt"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// trial tries a plan on the running totals, and takes it all back.
type trial struct {
	*db
	chain   namespace.Chain
	quotas  bool // without any, the books need not be troubled
	undo    []func()
	claimed []heldClaim
	stopped map[model.ID]bool
}

type heldClaim struct {
	node  model.ID
	usage *model.Usage
	claim model.Claim
}

// check says why the plan cannot be applied to the current version of its job.
func (p *Plan) check(db *db, job *model.Job) (err error) {
	t := &trial{db: db, chain: db.Chain(db.Namespace(job.Namespace)), stopped: map[model.ID]bool{}}
	t.quotas = t.chain.HasQuotas()
	defer func() { t.takeBack(err == nil) }()

	for i := range p.Edits {
		if err := t.edit(&p.Edits[i]); err != nil {
			return err
		}
	}
	for _, e := range p.Evictions {
		if a := db.Alloc(e.ID); a != nil && a.Live() && db.books.Kind(namespace.WorkOf(a)).Protected {
			return fmt.Errorf("allocation %s is protected", e.ID)
		} else if a != nil {
			t.stop(a)
		}
	}
	for _, e := range p.Edits {
		if e.Adopt && t.quotas && !t.stopped[e.ID] {
			if err := t.adopt(db.Alloc(e.ID), job); err != nil {
				return err
			}
		}
	}
	for i := range p.Groups {
		if err := t.group(&p.Groups[i], job); err != nil {
			return err
		}
	}
	return nil
}

// takeBack leaves a node's emptied totals in place if the plan has passed, and is about to fill them.
func (t *trial) takeBack(passed bool) {
	for _, h := range t.claimed {
		if passed {
			h.usage.Remove(h.claim)
		} else {
			t.release(h.node, h.claim)
		}
	}
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
}

func (t *trial) post(entry namespace.Entry, n int64) {
	if t.quotas {
		t.books.Post(entry, n)
		t.undo = append(t.undo, func() { t.books.Post(entry, -n) })
	}
}

func (t *trial) edit(e *Edit) error {
	switch a := t.Alloc(e.ID); {
	case a == nil:
		return fmt.Errorf("allocation %s is gone", e.ID)
	case e.Silent != 0 && (a.Status.Terminal() || t.nodeReady(a.Node)):
		return fmt.Errorf("node %s has answered", a.Node)
	case a.Done() && e.Stop == model.StopMigrated:
		return fmt.Errorf("allocation %s has finished", e.ID)
	case e.Stop != model.NotStopped || e.Silent == model.AllocLost:
		t.stop(a)
	}
	return nil
}

func (t *trial) stop(a *model.Allocation) {
	if !a.Live() || t.stopped[a.ID] {
		return
	}
	t.stopped[a.ID] = true
	t.release(a.Node, a.Claim())
	t.undo = append(t.undo, func() { t.claim(a.Node, a.Claim()) })
	if a.Next.IsZero() { // or its second copy is about to count instead
		t.post(namespace.EntryOf(a), -1)
	}
}

func (t *trial) adopt(a *model.Allocation, job *model.Job) error {
	was := namespace.EntryOf(a)
	now := was
	now.Priority = job.Priority
	if excess := t.books.Excess(t.chain, now, &was.Work); excess != nil {
		return errors.New(excess.String())
	}
	t.post(was, -1)
	t.post(now, 1)
	return nil
}

func (t *trial) group(g *GroupPlan, job *model.Job) error {
	if job = g.version(t.db, job); job == nil {
		return fmt.Errorf("allocation %s is gone", g.Like)
	}
	if len(g.Place) == 0 {
		return nil
	}
	if err := t.CheckLimits(job); err != nil {
		return err
	}
	var node *model.Node
	t.claimed = slices.Grow(t.claimed, len(g.Place))
	group, pools := job.Group(g.Name), t.chain.NodePools()
	for i := range g.Place {
		place := &g.Place[i]
		if node == nil || node.ID != place.Node {
			node = t.Node(place.Node)
		}
		claim := group.Claim(place.Ports, place.Hardware)
		if err := t.checkRoom(node, pools, claim); err != nil {
			return fmt.Errorf("node %s %w", place.Node, err)
		}
		if node.Pool != job.Pool { // CheckLimits has seen to that one
			if err := t.CheckDedication(node.Pool, job.Namespace); err != nil {
				return err
			}
		}
		t.claimed = append(t.claimed, heldClaim{node.ID, t.claim(node.ID, claim), claim})
		if !t.quotas {
			continue
		}
		entry := namespace.NewEntry(job, group, node.Pool, place.Hardware)
		if original := t.shadowed(place, entry); original != nil && !t.stopped[original.ID] {
			continue
		}
		if excess := t.books.Excess(t.chain, entry, nil); excess != nil {
			return errors.New(excess.String())
		}
		t.post(entry, 1)
	}
	return nil
}

// shadowed returns the allocation that counts in a placement's stead, or nil.
func (db *db) shadowed(place *Placement, entry namespace.Entry) *model.Allocation {
	if place.Previous != nil {
		if original := db.Original(*place.Previous); db.Cover(original).Covers(entry) {
			return original
		}
	}
	return nil
}

func (db *db) checkRoom(node *model.Node, pools namespace.Bounds, claim model.Claim) error {
	if node == nil || !node.Schedulable() {
		return errors.New("takes no new work")
	}
	if len(pools) > 0 && pools.Objector(db.Pool(node.Pool).Name) != "" {
		return errors.New("is in a pool that the namespace may not use")
	}
	usage := db.usage[node.ID]
	if usage == nil {
		usage = new(model.Usage)
	}
	if !usage.Admits(node.Info, claim) || claim.Hardware.Faulty(node.Info) {
		return errors.New("has no room")
	}
	return nil
}
