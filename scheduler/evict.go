package scheduler

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// hunt looks for work to evict, for one claimant in one pass.
type hunt struct {
	*claimant
	shields shields
	raids   map[*seat]*raid // nil for a seat where no eviction would help
	// as is how the claimant stood in each class when its raids were worked out.
	as         map[*class]footing
	excesses   map[branch]float64
	growing    map[model.JobKey]bool
	metShield  bool
	metGrowing bool
	evicted    bool // so there may be room that the index does not show
	visits     int  // to seats, since the pass last paid for them
}

// raid is the least that must leave a seat for one allocation to fit, the least important first.
type raid struct {
	seat    *seat
	victims []*victim
}

// victim is what is evicted as one: an allocation, or a gang.
type victim struct {
	allocs []*model.Allocation // the first is on the raid's seat
	kind   namespace.Kind
	cause  model.EvictionCause
	branch branch // the subtree that it borrows for, as the claimant sees it
}

func newHunt(c *claimant) *hunt {
	return &hunt{claimant: c, shields: shields{f: c.f}, raids: map[*seat]*raid{}, as: map[*class]footing{}, excesses: map[branch]float64{}}
}

// best returns the raid that takes the least important work, on a seat that accept takes, or nil.
// With only, no other seat is tried.
func (h *hunt) best(only *seat, accept func(*seat) bool) (best *raid) {
	clear(h.excesses)
	for _, c := range h.rules.classes {
		if only != nil && only.class != c || !h.group.Resources.Within(c.sample.Info.Capacity()) {
			continue
		}
		at := h.footingOn(c.root)
		if !h.evicted && !at.hasPrey() {
			continue
		}
		stale := h.as[c] != at
		h.as[c] = at
		try := func(s *seat) {
			h.visits++
			r, known := h.raids[s]
			if !known || stale {
				if r = nil; firstUnmet(h.rules.nodeChecks, s.host) == "" {
					r = h.plan(at, s)
				}
				h.raids[s] = r
			}
			if r != nil && (best == nil || h.compareRaids(r, best) < 0) && accept(s) {
				best = r
			}
		}
		if only != nil {
			try(only)
		} else {
			everySeat(c.root, try)
		}
	}
	return best
}

// forget is for a seat whose usage has changed. h may be nil.
func (h *hunt) forget(s *seat) {
	if h != nil {
		delete(h.raids, s)
	}
}

// plan evicts on trial until the allocation fits, then puts back each victim that proves unnecessary.
func (h *hunt) plan(at footing, s *seat) *raid {
	prey := h.prey(at, s)
	slices.SortStableFunc(prey, h.compareVictims)
	gone := 0
	for ; gone < len(prey) && h.lacks(s) != ""; gone++ {
		prey[gone].onSeat(s, s.usage.Remove)
	}
	fits := h.lacks(s) == ""
	r := &raid{seat: s}
	for _, v := range slices.Backward(prey[:gone]) {
		if v.onSeat(s, s.usage.Add); fits && h.lacks(s) != "" {
			v.onSeat(s, s.usage.Remove)
			r.victims = slices.Insert(r.victims, 0, v)
		}
	}
	r.each(s.usage.Add)
	if !fits {
		return nil
	}
	return r
}

// overreaches reports whether a raid reclaims more than the guarantee has room for, as it may where
// GPUs differ in size. Its victim could take the room back, and so on for ever.
func (at footing) overreaches(r *raid, entry namespace.Entry) bool {
	if !slices.ContainsFunc(r.victims, func(v *victim) bool { return v.cause == model.EvictedAsBorrower }) {
		return false
	}
	floors := at.f.floorsIn(at.Pool)
	return !floors.Of(at.reclaims).Covers(floors.Use(at.f.books, at.reclaims), entry.Charge)
}

func (v *victim) onSeat(s *seat, do func(model.Claim)) {
	for _, a := range v.allocs {
		if a.Node == s.ID {
			do(a.Claim())
		}
	}
}

func (r *raid) each(do func(model.Claim)) {
	for _, v := range r.victims {
		v.onSeat(r.seat, do)
	}
}

// prey returns all on a seat that the claimant may evict.
func (h *hunt) prey(at footing, s *seat) (all []*victim) {
	var gangs []model.JobKey
	for a := range h.f.snap.NodeAllocs(s.ID) {
		cause := at.groundsAgainst(a)
		if cause == "" || slices.Contains(gangs, a.Job.JobKey) {
			continue
		}
		v := &victim{allocs: []*model.Allocation{a}, kind: h.f.books.Kind(namespace.WorkOf(a)), cause: cause}
		if a.Job.Gang {
			if gangs = append(gangs, a.Job.JobKey); h.grows(a.Job.JobKey) {
				continue
			}
			for member := range h.f.snap.JobAllocs(a.Job) {
				if member != a && h.f.stays(member) {
					v.allocs = append(v.allocs, member)
				}
			}
		}
		if slices.ContainsFunc(v.allocs, func(a *model.Allocation) bool { return at.groundsAgainst(a) == "" }) {
			continue
		}
		if slices.ContainsFunc(v.allocs, func(a *model.Allocation) bool { return h.shields.keep(a, h.path()) }) {
			h.metShield = true
			continue
		}
		path := h.f.pathOf(a.Job.Namespace)
		v.branch = branch{ns: a.Job.Namespace, own: true, pool: s.Pool}
		if level := commonDepth(path, h.path()); level < len(path) {
			v.branch.ns, v.branch.own = path[level], false
		}
		all = append(all, v)
	}
	return all
}

// grows reports whether a plan in flight adds to a gang, which cannot be evicted whole until that has landed.
func (h *hunt) grows(gang model.JobKey) bool {
	if h.growing == nil {
		h.growing = map[model.JobKey]bool{}
		for _, p := range h.f.inFlight {
			if p.places != nil && p.places.Gang {
				h.growing[p.places.JobKey] = true
			}
		}
	}
	h.metGrowing = h.metGrowing || h.growing[gang]
	return h.growing[gang]
}

func (at footing) groundsAgainst(a *model.Allocation) model.EvictionCause {
	if !a.Live() || at.f.inFlight[a.ID] != nil || a.Job.JobKey == at.job.JobKey {
		return ""
	}
	return at.grounds(at.f.books.Kind(namespace.WorkOf(a)), at.f.pathOf(a.Job.Namespace))
}

// compareVictims puts first what matters least: free work, then that of whoever is
// furthest above their guarantee, then the lowest priority, then the newest.
func (h *hunt) compareVictims(a, b *victim) int {
	return cmp.Or(h.compareImportance(a, b), cmp.Compare(b.allocs[0].CreateIndex, a.allocs[0].CreateIndex))
}

func (h *hunt) compareImportance(a, b *victim) int {
	causes := []model.EvictionCause{model.EvictedAsFree, model.EvictedAsBorrower, model.EvictedByPriority}
	if a.cause != b.cause {
		return slices.Index(causes, a.cause) - slices.Index(causes, b.cause)
	}
	if a.cause == model.EvictedAsBorrower && a.branch != b.branch {
		if c := cmp.Compare(h.excess(b.branch), h.excess(a.branch)); c != 0 {
			return c
		}
	}
	return cmp.Compare(a.kind.Priority, b.kind.Priority)
}

// excess returns how far a branch is above its guarantee, as a share of the pool.
func (h *hunt) excess(b branch) float64 {
	share, known := h.excesses[b]
	if !known {
		floors := h.f.floorsIn(b.pool)
		above := floors.Use(h.f.books, b.ns).Plus(-1, floors.Of(b.ns))
		if b.own {
			above = h.f.books.OwnUse(b.ns, func(k namespace.Kind) bool { return k.Pool == b.pool && !k.Free })
		}
		// It is measured in what the claimant's guarantee is about.
		capacity := floors.Capacity()
		for d, promised := range floors.Of(h.path()[0]) {
			capacity[d] *= int64(model.OneIf(promised > 0))
		}
		share = above.Dominant(capacity)
		h.excesses[b] = share
	}
	return share
}

// compareRaids goes by the most important victim, then by how many allocations end.
func (h *hunt) compareRaids(a, b *raid) int {
	if len(a.victims) == 0 || len(b.victims) == 0 {
		return len(a.victims) - len(b.victims)
	}
	worstA, worstB := a.victims[len(a.victims)-1], b.victims[len(b.victims)-1]
	if c := h.compareImportance(worstA, worstB); c != 0 {
		return c
	}
	return cmp.Or(a.size()-b.size(), h.compareVictims(worstA, worstB))
}

func (r *raid) size() (allocs int) {
	for _, v := range r.victims {
		allocs += len(v.allocs)
	}
	return allocs
}

// inVain reports whether a waiting job would at once evict the claimant from the room that
// its raid on a seat makes, and so come by room that it may not take itself.
func (h *hunt) inVain(s *seat) bool {
	if len(h.f.waiting.lines) == 0 {
		return false
	}
	r, own := h.raids[s], h.footingOn(s)
	r.each(s.usage.Remove)
	defer r.each(s.usage.Add)
	vain := slices.ContainsFunc(h.f.waiting.lines, func(l *line) bool {
		// Where these others fit depends on more than the room.
		alone := !l.swaps && !l.job.Gang && !l.job.Type.PerNode() && len(l.group.Distinct) == 0
		return alone && l.lacks(s) == "" && l.suits(s) && l.footingOn(s).wouldEvict(own) && l.bar(l.leastOn(s)) == "" && !l.mayRaid(r)
	})
	h.metShield = h.metShield || vain
	return vain
}

// mayRaid reports whether the line has grounds against all of a raid's victims itself.
func (l *line) mayRaid(r *raid) bool {
	at := l.footingOn(r.seat)
	return !slices.ContainsFunc(r.victims, func(v *victim) bool { return at.groundsAgainst(v.allocs[0]) == "" })
}

// cameEarly reports whether a plan in flight places something that the claimant may evict once it has landed.
func (h *hunt) cameEarly() bool {
	for _, p := range h.f.inFlight {
		work := p.planned.entry.Work
		if at, hunted := h.as[p.seat.class]; hunted && p.planned.entry != (namespace.Entry{}) &&
			at.grounds(h.f.books.Kind(work), h.f.pathOf(work.Namespace)) != "" {
			return true
		}
	}
	return h.metGrowing
}

// preyFinder answers, for many claimants at once, whether evictions might make room on a seat.
type preyFinder struct {
	gains    map[preyKey]model.Resources
	arriving map[*seat][]*promise // placements and changes of priority in flight, which may be prey once they land
}

func (p *preyFinder) arrivingOn(f *fleet, s *seat) []*promise {
	if p.arriving == nil {
		p.arriving = map[*seat][]*promise{}
		for _, promised := range f.inFlight {
			if promised.planned.entry != (namespace.Entry{}) && promised.planned != promised.committed {
				p.arriving[promised.seat] = append(p.arriving[promised.seat], promised)
			}
		}
	}
	return p.arriving[s]
}

type preyKey struct {
	seat     *seat
	work     namespace.Work
	jobType  model.JobType
	reclaims model.NamespaceID
}

// couldMakeRoom errs toward yes: it knows nothing of ports or shields.
func (p *preyFinder) couldMakeRoom(c *claimant, s *seat) bool {
	at := c.footingOn(s)
	key := preyKey{s, c.work(s.Pool), c.job.Type, at.reclaims}
	gain, found := p.gains[key]
	if !found && at.hasPrey() {
		for a := range c.f.snap.NodeAllocs(s.ID) {
			if a.Live() && at.grounds(c.f.books.Kind(namespace.WorkOf(a)), c.f.pathOf(a.Job.Namespace)) != "" {
				gain = gain.Plus(a.Claim().Resources)
			}
		}
		for _, promised := range p.arrivingOn(c.f, s) {
			if work := promised.planned.entry.Work; at.grounds(c.f.books.Kind(work), c.f.pathOf(work.Namespace)) != "" {
				gain = gain.Plus(promised.claim.Resources)
			}
		}
	}
	p.gains[key] = gain
	return gain != model.Resources{} && s.ask(c.group).Within(s.free().Plus(gain))
}
