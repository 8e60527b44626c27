package scheduler

import (
	"encoding/binary"

	"drover/internal/model"
)

// fitNode puts a seat in its class's index: a treap in order of fullness, fullest
// first, in which each subtree knows the most that any of its seats has free. A
// search skips every subtree that has too little of some resource, so full nodes
// cost nothing, and neither does the number of allocations on a node.
//
// The fields are as of the last insertion. A pass changes usage and leaves the
// index alone until it ends, so that its cursors keep their places.
type fitNode struct {
	left, right *seat
	fullness    float64
	free        model.Resources
	mostFree    model.Resources
}

func (s *seat) before(o *seat) bool {
	if s.fit.fullness != o.fit.fullness {
		return s.fit.fullness > o.fit.fullness
	}
	return s.ID.Less(o.ID)
}

// rank is the treap's heap order: the ID, which is random, stirred so that it is
// unrelated to the ID's own order.
func (s *seat) rank() uint64 {
	x := binary.LittleEndian.Uint64(s.ID[:8]) ^ binary.LittleEndian.Uint64(s.ID[8:])
	x *= 0x9e3779b97f4a7c15
	return x ^ x>>29
}

func (s *seat) summed() *seat {
	s.fit.mostFree = s.fit.free
	for _, child := range [...]*seat{s.fit.left, s.fit.right} {
		if child != nil {
			s.fit.mostFree = s.fit.mostFree.Max(child.fit.mostFree)
		}
	}
	return s
}

// join returns one tree of two, where all of a comes before all of b.
func join(a, b *seat) *seat {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.rank() > b.rank():
		a.fit.right = join(a.fit.right, b)
		return a.summed()
	}
	b.fit.left = join(a, b.fit.left)
	return b.summed()
}

// split returns the seats before at and those after it, and leaves at out.
func split(tree, at *seat) (before, after *seat) {
	switch {
	case tree == nil:
		return nil, nil
	case tree == at:
		return tree.fit.left, tree.fit.right
	case tree.before(at):
		tree.fit.right, after = split(tree.fit.right, at)
		return tree.summed(), after
	}
	before, tree.fit.left = split(tree.fit.left, at)
	return before, tree.summed()
}

func (c *class) insert(s *seat) {
	s.fit = fitNode{fullness: s.fullness(model.Resources{}), free: s.free()}
	before, after := split(c.root, s)
	c.root, c.first = join(join(before, s.summed()), after), nil
}

func (c *class) remove(s *seat) { c.root, c.first = join(split(c.root, s)), nil }

// firstWith returns the first seat that has ask free, or nil. A small job changes one class and asks all, so each remembers its last answer.
func (c *class) firstWith(ask model.Resources) *seat {
	if c.first == nil || c.firstAsk != ask {
		if c.first, c.firstAsk = firstFit(c.root, nil, ask, func(*seat) bool { return true }), ask; c.first != nil {
			c.firstMerit = c.first.merit(ask)
		}
	}
	return c.first
}

// next is firstFit in a class.
func (c *class) next(after *seat, ask model.Resources, accept func(*seat) bool) *seat {
	if after == nil {
		if after = c.firstWith(ask); after == nil || accept(after) {
			return after
		}
	}
	return firstFit(c.root, after, ask, accept)
}

// firstFit returns the first seat past after, which may be nil, that has ask free
// and that accept takes.
func firstFit(tree, after *seat, ask model.Resources, accept func(*seat) bool) *seat {
	if tree == nil || !ask.Within(tree.fit.mostFree) {
		return nil
	}
	if after == nil || after.before(tree) {
		if found := firstFit(tree.fit.left, after, ask, accept); found != nil {
			return found
		}
		if ask.Within(tree.fit.free) && accept(tree) {
			return tree
		}
	}
	return firstFit(tree.fit.right, after, ask, accept)
}

// everySeat visits a whole tree.
func everySeat(tree *seat, visit func(*seat)) {
	if tree != nil {
		everySeat(tree.fit.left, visit)
		visit(tree)
		everySeat(tree.fit.right, visit)
	}
}
