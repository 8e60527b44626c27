package scheduler

import (
	"container/heap"
	"math"
	"slices"
	"strconv"

	"drover/internal/model"
)

// spreadOver is how many nodes a group prefers to be on before it packs them
// tighter, so that losing one costs about a tenth of it at most.
const spreadOver = 10

// ranking finds the best seat for one allocation of a group after another. In
// order, it prefers a seat
//
//  1. on which the allocation has not failed before,
//  2. that its affinities and spreads like most,
//  3. unless it needs GPUs, that has none, then that holds less than its fair part of the group (see spreadOver),
//  4. that will be fullest.
//
// Seats that 2 cannot tell apart share a cell, which is a heap by 3 and 4. A cell
// does not hold all its seats: of each class it holds those that the group has
// touched, and the best of the rest, the frontier, which is followed by the next
// when it is used. So a placement costs one look at each cell and a few steps in
// a heap and a treap.
//
// For a lone allocation even one seat of each class is too much: see openBest.
type ranking struct {
	*claimant
	limits  limits
	spreads []*spread

	cells      []*cell
	cellsByKey map[string]*cell
	candidates map[*seat]*candidate
	blanks     []candidate
	shunned    map[*seat]bool // they have room, which the namespace may not take
	only       *class         // while not nil, the others have no frontier
}

type cell struct {
	sample   host
	affinity float64
	shares   []*share // by spread
	heap     candidateHeap
}

type candidate struct {
	seat     *seat
	cell     *cell
	frontier bool
	own      int // allocations of the group
	at       int // in the cell's heap, or -1
	merit
}

// merit is how a seat does by 3 and 4.
type merit struct {
	tier     int
	fullness float64
	node     model.ID
}

// newRanking starts from standing: how many allocations each group of the job has on each node.
// If lone, it is for one allocation that replaces none.
func newRanking(c *claimant, standing census, lone bool) *ranking {
	f, job, group := c.f, c.job, c.group
	r := &ranking{
		claimant: c, limits: newLimits(group),
		cellsByKey: map[string]*cell{}, candidates: map[*seat]*candidate{},
	}
	for _, s := range group.Spreads {
		r.spreads = append(r.spreads, newSpread(s, group.Count))
	}
	standing.tally(r.limits, group, f.host)
	if job.Type.PerNode() {
		return r // each request names its seat
	}
	for id, n := range standing[group.Name] {
		if s := f.seats[id]; s != nil && s.Info != nil {
			r.countSpreads(s, n)
			r.resident(s, n)
		}
	}
	if lone && len(f.stale) == 0 && r.hasOneCell() {
		r.openBest()
		return r
	}
	ranksPerNode := slices.ContainsFunc(r.rules.affinities, func(c check) bool { return c.PerNode() }) ||
		slices.ContainsFunc(r.spreads, func(s *spread) bool { return s.operand.PerNode() })
	for _, c := range r.rules.classes {
		if ranksPerNode {
			firstFit(c.root, nil, group.Resources, func(s *seat) bool {
				r.resident(s, 0)
				return false
			})
		} else {
			r.advance(c, nil, nil)
		}
	}
	for _, s := range r.spreads {
		s.divide(group.Count)
	}
	return r
}

// resident makes a seat that suits the group a candidate, whether or not it has room now.
func (r *ranking) resident(s *seat, own int) {
	if r.candidates[s] == nil && r.suits(s) {
		r.refresh(r.admit(candidate{seat: s, cell: r.cellFor(s.host), own: own}))
	}
}

// advance moves a class's frontier to its next seat with room. All of them are in the one cell.
func (r *ranking) advance(c *class, after *seat, in *cell) {
	next := c.next(after, r.group.Resources, func(s *seat) bool {
		return r.candidates[s] == nil && firstUnmet(r.rules.nodeChecks, s.host) == "" && r.fits(s)
	})
	if next == nil {
		return
	}
	if in == nil {
		in = r.cellFor(next.host)
	}
	r.rank(r.admit(candidate{seat: next, cell: in, frontier: true}))
}

// admit keeps a candidate that is in no heap yet. They are allocated in batches.
func (r *ranking) admit(c candidate) *candidate {
	if len(r.blanks) == 0 {
		r.blanks = make([]candidate, len(r.candidates)/2+1)
	}
	kept := &r.blanks[0]
	*kept, r.blanks = c, r.blanks[1:]
	kept.at, r.candidates[c.seat] = -1, kept
	return kept
}

func (r *ranking) fits(s *seat) bool {
	return !r.shunned[s] && r.lacks(s) == "" && r.limits.admits(s.host, true)
}

func (r *ranking) shun(s *seat) {
	if r.shunned == nil {
		r.shunned = map[*seat]bool{}
	}
	if r.shunned[s] = true; r.candidates[s] != nil {
		r.withdraw(r.candidates[s])
	}
}

func (r *ranking) cellFor(h host) *cell {
	affinity := r.rules.affinity(h)
	key := strconv.AppendInt(make([]byte, 0, 64), int64(affinity), 10)
	note := func(value string, ok bool) { key = strconv.AppendBool(strconv.AppendQuote(key, value), ok) }
	for _, s := range r.spreads {
		note(s.operand.Resolve(h.facts))
	}
	for _, l := range r.limits {
		if !l.operand.PerNode() {
			note(l.operand.Resolve(h.facts))
		}
	}
	c := r.cellsByKey[string(key)]
	if c == nil {
		c = &cell{sample: h, affinity: float64(affinity)}
		for _, s := range r.spreads {
			c.shares = append(c.shares, s.shareOf(h))
		}
		r.cellsByKey[string(key)] = c
		r.cells = append(r.cells, c)
	}
	return c
}

// refresh puts a candidate where it now belongs in its heap, or takes it out.
func (r *ranking) refresh(c *candidate) {
	if r.fits(c.seat) {
		r.rank(c)
	} else {
		r.withdraw(c)
	}
}

func (r *ranking) rank(c *candidate) {
	if c.merit = c.seat.merit(r.group.Resources); r.group.Resources.GPUs == 0 {
		c.tier += c.own / max((r.group.Count+spreadOver-1)/spreadOver, 1)
	}
	if c.at < 0 {
		heap.Push(&c.cell.heap, c)
	} else {
		heap.Fix(&c.cell.heap, c.at)
	}
}

// merit is that of a seat that holds none of the group.
func (s *seat) merit(ask model.Resources) merit {
	return merit{math.MaxInt32 * model.OneIf(ask.GPUs == 0 && len(s.Info.GPUs) > 0), s.fullness(ask), s.ID}
}

func (r *ranking) withdraw(c *candidate) {
	r.openRest()
	if c.at >= 0 {
		heap.Remove(&c.cell.heap, c.at)
	}
	r.passFrontier(c)
}

func (r *ranking) passFrontier(c *candidate) {
	if c.frontier {
		c.frontier = false
		r.advance(c.seat.class, c.seat, c.cell)
	}
}

// count records that the group gained or lost an allocation on s, after s.usage has.
func (r *ranking) count(s *seat, n int) {
	if s.Info == nil {
		return
	}
	r.limits.add(s.host, n, false)
	r.countSpreads(s, n)
	if n < 0 {
		delete(r.shunned, s) // its own quota may let it in
	}
	if c := r.candidates[s]; c != nil {
		c.own += n
		r.passFrontier(c)
		r.refresh(c)
	}
}

func (r *ranking) countSpreads(s *seat, n int) {
	for _, sp := range r.spreads {
		sp.shareOf(s.host).placed += n
	}
}

// best returns the best seat, or nil. It takes a node of failed only if it must.
func (r *ranking) best(failed []model.Attempt) *seat {
	var avoided []*candidate
	top := r.top()
	for ; top != nil; top = r.top() {
		if !slices.ContainsFunc(failed, func(a model.Attempt) bool { return a.Node == top.seat.ID }) {
			break
		}
		r.withdraw(top)
		avoided = append(avoided, top)
	}
	for _, c := range avoided {
		r.refresh(c)
	}
	if top != nil {
		return top.seat
	} else if len(avoided) > 0 {
		return avoided[0].seat
	}
	return nil
}

func (r *ranking) top() *candidate {
	var best *candidate
	var bestLiking float64
	for _, c := range r.cells {
		// Two nodes can share a unique attribute, such as a host name.
		for len(c.heap) > 0 && !r.limits.admits(c.heap[0].seat.host, true) {
			r.withdraw(c.heap[0])
		}
		if len(c.heap) == 0 || !r.limits.admits(c.sample, false) {
			continue
		}
		liking := c.affinity
		for i, sh := range c.shares {
			liking += r.spreads[i].weight * sh.boost()
		}
		if best == nil || liking > bestLiking || liking == bestLiking && c.heap[0].beats(best.merit) {
			best, bestLiking = c.heap[0], liking
		}
	}
	return best
}

func (m merit) beats(o merit) bool {
	switch {
	case m.tier != o.tier:
		return m.tier < o.tier
	case m.fullness != o.fullness:
		return m.fullness > o.fullness
	}
	return m.node.Less(o.node)
}

type candidateHeap []*candidate

func (h candidateHeap) Len() int           { return len(h) }
func (h candidateHeap) Less(i, j int) bool { return h[i].beats(h[j].merit) }

func (h candidateHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].at, h[j].at = i, j
}

func (h *candidateHeap) Push(x any) {
	c := x.(*candidate)
	c.at = len(*h)
	*h = append(*h, c)
}

func (h *candidateHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h, last.at = (*h)[:len(*h)-1], -1
	return last
}
