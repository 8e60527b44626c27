package scheduler

import (
	"cmp"
	"slices"
	"time"

	"drover/internal/model"
	"drover/namespace"
)

// holdPatience is how long a hold lasts without growing, and how long its job must then leave holding to others.
const holdPatience = 10 * time.Minute

// hold keeps the room that frees up on some seats for a pool's first waiting job,
// which smaller ones would otherwise pass for ever. It is for one allocation, or a whole gang.
type hold struct {
	pool   model.PoolID
	lines  []*line
	claims []heldRoom
	most   float64 // the best that progress has been
	grewAt model.Time
}

// heldRoom is the place of one allocation.
type heldRoom struct {
	line *line
	seat *seat // nil until one is found
	ask  model.Resources
}

func (h *hold) first() *line { return h.lines[0] }

// binds reports whether a claimant must keep out. Free work may borrow, since the holder can evict it.
func (h *hold) binds(c *claimant, s *seat) bool {
	if slices.ContainsFunc(h.lines, func(l *line) bool { return l.lineKey() == c.lineKey() }) {
		return false
	}
	at := c.footingOn(s)
	return !at.Free && !at.outranks(h.first().footingOn(s))
}

// lawful reports whether the holder may still hold room, now that limits have changed.
func (h *hold) lawful() bool {
	return !slices.ContainsFunc(h.seats(), func(s *seat) bool {
		return h.first().footingOn(s).Free || h.first().bar(h.first().whole(s)) != ""
	})
}

// outranks is stricter than order: a hold that gave way to lower shares would never fill.
func (at footing) outranks(other footing) bool {
	return at.tier() < other.tier() || at.wouldEvict(other) || at.job.Namespace == other.job.Namespace && at.Priority > other.Priority
}

func (h *hold) seats() (all []*seat) {
	seen := map[*seat]bool{nil: true}
	for _, claim := range h.claims {
		if !seen[claim.seat] {
			all, seen[claim.seat] = append(all, claim.seat), true
		}
	}
	return all
}

// amount returns the room that is being kept free.
func (h *hold) amount() (sum namespace.Amount) {
	for _, s := range h.seats() {
		free := s.free()
		sum[namespace.CPU] += min(free.CPU, s.held.CPU)
		sum[namespace.Memory] += min(free.MemoryMB, s.held.MemoryMB)
		sum[namespace.GPUs] += min(free.GPUs, s.held.GPUs) * model.WholeGPU
	}
	return sum
}

// readiness returns how much of ask a seat has free, in the resource that it has least of.
func readiness(s *seat, ask model.Resources) float64 {
	free, least := s.free(), 1.0
	for _, pair := range [...][2]int64{{free.CPU, ask.CPU}, {free.MemoryMB, ask.MemoryMB}, {free.DiskMB, ask.DiskMB}, {free.Cores, ask.Cores}, {free.GPUs, ask.GPUs}} {
		if pair[1] > 0 {
			least = min(least, float64(pair[0])/float64(pair[1]))
		}
	}
	return least
}

// keepHolds lets holds lapse, begin and grow, now that room has appeared on some seats.
func (f *fleet) keepHolds(freed []*seat) {
	if len(f.waiting.lines) == 0 {
		return
	}
	byPool := map[model.PoolID][]*seat{}
	for _, s := range freed {
		byPool[s.Pool] = append(byPool[s.Pool], s)
	}
	for _, pool := range sortedKeys(byPool) {
		if h := f.chooseHolder(pool, byPool[pool]); h != nil {
			h.grow(byPool[pool], f.now)
		}
	}
}

// chooseHolder returns the pool's hold. The first waiting job gets one if the seats have too little for it.
func (f *fleet) chooseHolder(pool model.PoolID, freed []*seat) *hold {
	var lines []*line
	var footings []footing
	for _, l := range f.waiting.lines {
		if l.swaps || l.apart || l.job.Type.PerNode() || l.restUntil > f.now || l.outgrows[pool] == f.nodeChanges {
			continue
		}
		if i := slices.IndexFunc(freed, l.couldHold); i >= 0 {
			if at := l.footingOn(freed[i]); !at.Free && l.bar(l.whole(freed[i])) == "" {
				lines, footings = append(lines, l), append(footings, at)
			}
		}
	}
	h, order := f.holds[pool], f.newOrder()
	for len(lines) > 0 {
		i := order.first(footings, func(footing) bool { return true })
		l := lines[i]
		switch {
		case h != nil && !footings[i].outranks(h.first().footingOn(freed[0])):
			return h
		case !l.job.Gang && slices.ContainsFunc(freed, func(s *seat) bool { return l.suits(s) && l.lacks(s) == "" }):
			return h
		case !l.job.Gang || f.fitsEmptyPool(l.job, pool):
			f.release(h)
			return f.newHold(pool, l)
		}
		if l.outgrows == nil {
			l.outgrows = map[model.PoolID]int{}
		}
		l.outgrows[pool] = f.nodeChanges
		lines, footings = slices.Delete(lines, i, i+1), slices.Delete(footings, i, i+1)
	}
	return h
}

func (l *line) couldHold(s *seat) bool {
	return l.group.Resources.Within(s.Info.Capacity()) && l.suits(s) && l.fitsEmpty(s)
}

// fitsEmptyPool reports whether all that a gang lacks would fit if nothing else ran.
func (f *fleet) fitsEmptyPool(job *model.Job, pool model.PoolID) bool {
	taken := map[*seat]model.Resources{}
	for _, t := range f.waiting.jobs[job.JobKey] {
		l, missing := t.line, t.line.missing
		for _, c := range f.classesFor(l.rules) {
			firstFit(c.root, nil, model.Resources{}, func(s *seat) bool {
				for n := 0; missing > 0 && s.Pool == pool && l.mayAdd(s, taken[s], n); n++ {
					taken[s], missing = taken[s].Plus(s.ask(l.group)), missing-1
				}
				return missing == 0
			})
		}
		if missing > 0 {
			return false
		}
	}
	return true
}

// mayAdd reports whether an empty seat has room for one more of the line beside taken, of which n are the line's own.
func (l *line) mayAdd(s *seat, taken model.Resources, n int) bool {
	onePerNode := slices.ContainsFunc(l.group.Ports, func(p model.Port) bool { return p.Static != 0 }) ||
		slices.ContainsFunc(l.group.Distinct, func(d model.Distinct) bool { return d.Attribute == model.HostAttribute && d.Limit <= n })
	return (n == 0 || !onePerNode) && taken.Plus(s.ask(l.group)).Within(s.Info.Capacity()) && l.couldHold(s)
}

func (f *fleet) newHold(pool model.PoolID, first *line) *hold {
	h := &hold{pool: pool, lines: []*line{first}, claims: []heldRoom{{line: first}}, grewAt: f.now}
	if first.job.Gang {
		h.lines, h.claims = nil, nil
		for _, t := range f.waiting.jobs[first.job.JobKey] {
			h.lines = append(h.lines, t.line)
			h.claims = append(h.claims, slices.Repeat([]heldRoom{{line: t.line}}, t.line.missing)...)
		}
	}
	f.holds[pool] = h
	return h
}

// grow gives the freed seats to the claims that have none, or one that is less ready.
func (h *hold) grow(freed []*seat, now model.Time) {
	ready := func(claim heldRoom) float64 {
		if claim.seat == nil {
			return -1
		}
		return readiness(claim.seat, claim.seat.held)
	}
	for _, s := range freed {
		slices.SortStableFunc(h.claims, func(a, b heldRoom) int { return cmp.Compare(ready(a), ready(b)) })
		own := map[*line]int{}
		for _, claim := range h.claims {
			own[claim.line] += model.OneIf(claim.seat == s)
		}
		for i, claim := range h.claims {
			l := claim.line
			if claim.seat != s && readiness(s, s.held.Plus(s.ask(l.group))) > ready(claim) && l.mayAdd(s, s.held, own[l]) {
				h.claims[i].move(h, s)
				own[l]++
			}
		}
	}
	slices.SortStableFunc(h.claims, func(a, b heldRoom) int { return cmp.Compare(ready(b), ready(a)) })
	if progress := h.amount().Dominant(h.first().f.capacity[h.pool]) + h.readiness(); progress > h.most {
		h.most, h.grewAt = progress, now
	}
}

func (h *hold) readiness() (sum float64) {
	for _, s := range h.seats() {
		sum += readiness(s, s.held)
	}
	return sum
}

// move takes the claim to another seat, or with nil to none.
func (claim *heldRoom) move(h *hold, to *seat) {
	if from := claim.seat; from != nil {
		if from.held = from.held.Minus(claim.ask); from.held == (model.Resources{}) {
			from.hold = nil
		}
		// No new hold begins on it, or large jobs could pass it among themselves for ever.
		news := &claim.line.f.news
		news.freed = append(news.freed, from)
	}
	if claim.seat = to; to != nil {
		claim.ask = to.ask(claim.line.group)
		to.hold, to.held = h, to.held.Plus(claim.ask)
	}
}

func (h *hold) leave(s *seat) {
	for i := range h.claims {
		if h.claims[i].seat == s {
			h.claims[i].move(h, nil)
		}
	}
}

// release ends a hold, which may be nil.
func (f *fleet) release(h *hold) {
	if h == nil {
		return
	}
	for i := range h.claims {
		h.claims[i].move(h, nil)
	}
	delete(f.holds, h.pool)
}

func (f *fleet) releaseHoldOf(l *line) {
	for _, pool := range sortedKeys(f.holds) {
		if slices.Contains(f.holds[pool].lines, l) {
			f.release(f.holds[pool])
		}
	}
}

// lapse ends the holds that have stopped growing.
func (f *fleet) lapse() {
	for _, pool := range sortedKeys(f.holds) {
		if h := f.holds[pool]; h.grewAt.Add(holdPatience) <= f.now {
			for _, l := range h.lines {
				l.restUntil = f.now.Add(holdPatience)
			}
			f.release(h)
		}
	}
}

// nextLapse returns when a hold may next lapse, or 0.
func (f *fleet) nextLapse() (next model.Time) {
	for _, h := range f.holds {
		end := h.grewAt.Add(holdPatience)
		next = min(cmp.Or(next, end), end)
	}
	return next
}
