package scheduler

import (
	"slices"
	"strings"

	"drover/internal/model"
	"drover/internal/state"
)

// The cache of compiled rules, which tenants fill, is bounded by the size of their text.
const (
	maxCachedBytes = 2 << 20
	bytesPerRules  = 512
)

// fleet is the leader's running totals: what is committed, and over it the plans
// in flight, so that workers do not plan the same room twice.
//
// A seat's usage is the sum of its live allocations in snap, except that for an
// allocation in inFlight the plan's word counts, whatever is committed meanwhile.
// When the plan's fate is known, settle replaces its word with the truth. That
// one step serves for a commit, a refusal and a race with a node's report.
type fleet struct {
	region   string
	snap     *state.Snapshot
	seats    map[model.ID]*seat
	classes  map[string]*class
	inFlight map[model.ID]*promise
	stale    []*seat

	rules      map[string]*cachedRules
	rulesBytes int
	waiting    waitingRoom
}

// promise is what a plan in flight says of one allocation.
type promise struct {
	id        model.ID
	seat      *seat
	claim     model.Claim
	planned   bool // whether the plan has it live, which is what seat.usage counts
	committed bool // whether snap has it live
}

type cachedRules struct {
	*rules
	permit
	key     string
	classes []*class // those that suit and are permitted, in a fixed order
	current bool
}

func newFleet(snap *state.Snapshot, region string, wake func(model.JobKey)) *fleet {
	f := &fleet{
		region: region, snap: snap, seats: map[model.ID]*seat{}, classes: map[string]*class{},
		inFlight: map[model.ID]*promise{}, rules: map[string]*cachedRules{}, waiting: newWaitingRoom(wake),
	}
	for node := range snap.Nodes(model.ID{}) {
		f.setNode(state.Change[model.Node]{New: node})
	}
	for a := range snap.Allocs(model.ID{}) {
		f.setAlloc(state.Change[model.Allocation]{New: a})
	}
	f.reindex()
	return f
}

func (f *fleet) observe(commit state.Commit) {
	f.snap = commit.After
	for _, entry := range commit.Entries {
		for _, c := range entry.Nodes {
			f.setNode(c)
		}
		for _, c := range entry.Allocs {
			f.setAlloc(c)
		}
	}
	f.reindex()
}

// seat returns the totals for a node ID. They outlast the node while it has
// live allocations, since it may register again.
func (f *fleet) seat(id model.ID) *seat {
	s := f.seats[id]
	if s == nil {
		s = &seat{host: *goneHost(id)}
		f.seats[id] = s
	}
	return s
}

func (f *fleet) setNode(c state.Change[model.Node]) {
	s := f.seat(c.Row().ID)
	if s.class != nil {
		f.leaveClass(s)
	}
	// The node and its pool may both have gone later in the same commit.
	if c.New == nil || f.snap.Pool(c.New.Pool) == nil {
		s.host = *goneHost(s.ID)
		f.touch(s)
		return
	}
	if s.host = hostOf(f.snap, f.region, c.New); s.Schedulable() {
		f.joinClass(s)
		s.freed = true
		f.touch(s)
	}
}

func (f *fleet) joinClass(s *seat) {
	key := classKey(s.host)
	if f.classes[key] == nil {
		f.classes[key] = &class{key: key, sample: s.host}
		f.classesChanged()
	}
	s.class = f.classes[key]
	s.class.insert(s)
	s.class.size++
}

func (f *fleet) leaveClass(s *seat) {
	s.class.remove(s)
	if s.class.size--; s.class.size == 0 {
		delete(f.classes, s.class.key)
		f.classesChanged()
	}
	s.class = nil
}

func (f *fleet) classesChanged() {
	for _, r := range f.rules {
		r.current = false
	}
}

func (f *fleet) rulesFor(job *model.Job, group *model.Group) *cachedRules {
	permitted := permitFor(f.snap, job)
	key := rulesKey(job, group) + permitted.key()
	r := f.rules[key]
	if r == nil {
		if f.rulesBytes += len(key) + bytesPerRules; f.rulesBytes > maxCachedBytes {
			clear(f.rules)
			f.rulesBytes = len(key)
		}
		r = &cachedRules{rules: compileRules(job, group), permit: permitted, key: key}
		f.rules[key] = r
	}
	if !r.current {
		r.classes, r.current = nil, true
		for _, c := range f.classes {
			if r.suitsClass(c.sample) && r.allows(c.sample) {
				r.classes = append(r.classes, c)
			}
		}
		slices.SortFunc(r.classes, func(a, b *class) int { return strings.Compare(a.key, b.key) })
	}
	return r
}

func (f *fleet) setAlloc(c state.Change[model.Allocation]) {
	was, now := c.Old != nil && c.Old.Live(), c.New != nil && c.New.Live()
	if was == now {
		return
	}
	a := c.Row()
	if p := f.inFlight[a.ID]; p != nil {
		p.committed = now
		return
	}
	f.count(f.seat(a.Node), a.Claim(), now)
}

// count adds a claim to a seat, or takes it off.
func (f *fleet) count(s *seat, claim model.Claim, live bool) {
	if live {
		s.usage.Add(claim)
	} else {
		s.usage.Remove(claim)
		s.freed = true
	}
	f.touch(s)
}

func (f *fleet) touch(s *seat) {
	if !s.stale {
		s.stale = true
		f.stale = append(f.stale, s)
	}
}

// promise makes p's plan count until settle.
func (f *fleet) promise(p *promise) *promise {
	f.inFlight[p.id] = p
	f.count(p.seat, p.claim, p.planned)
	return p
}

// promiseStop gives up an allocation's claim. It returns nil if that has happened
// already, as it may have since the plan's snapshot: no claim is credited twice.
func (f *fleet) promiseStop(id model.ID) *promise {
	a := f.snap.Alloc(id)
	if a == nil || !a.Live() || f.inFlight[id] != nil {
		return nil
	}
	return f.promise(&promise{id: id, seat: f.seat(a.Node), claim: a.Claim(), committed: true})
}

func (f *fleet) settle(promises ...*promise) {
	for _, p := range promises {
		delete(f.inFlight, p.id)
		if p.planned != p.committed {
			f.count(f.seat(p.seat.ID), p.claim, p.committed)
		}
	}
}

// reindex brings the index up to date, and wakes the jobs that may now fit.
func (f *fleet) reindex() {
	var freed []*seat
	for _, s := range f.stale {
		if s.class != nil {
			s.class.remove(s)
			s.class.insert(s)
			if s.freed {
				freed = append(freed, s)
			}
		} else if s.Info == nil && s.usage.Resources == (model.Resources{}) {
			delete(f.seats, s.ID)
		}
		s.stale, s.freed = false, false
	}
	f.stale = f.stale[:0]
	f.waiting.offer(freed)
}

// host returns a node as the fleet has it. Its Info is nil if it is gone.
func (f *fleet) host(id model.ID) *host {
	if s := f.seats[id]; s != nil {
		return &s.host
	}
	return goneHost(id)
}
