package scheduler

import (
	"slices"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/namespace"
)

// preemptionGap is how much higher a priority must be to evict another.
const preemptionGap = 10

// claimant is a group that wants room, with what decides whether it may have it.
type claimant struct {
	f       *fleet
	job     *model.Job
	group   *model.Group
	rules   *cachedRules
	chain   namespace.Chain
	vacated *seat // where it replaces an allocation of its own, so that no hold binds it
	gang    []gangPart
	key     string
}

func (f *fleet) newClaimant(job *model.Job, group *model.Group) *claimant {
	return &claimant{f: f, job: job, group: group, rules: f.rulesFor(job, group), chain: f.snap.Chain(f.snap.Namespace(job.Namespace))}
}

// lineKey is equal for claimants that fare alike.
func (c *claimant) lineKey() string {
	if c.key == "" {
		key := pack.Append([]byte(c.rules.key), []int64{int64(c.job.Namespace), int64(c.job.Priority), namespace.Charge(c.group, nil)[namespace.Memory]})
		key = pack.Append(append(key, c.job.Type...), c.group.Resources)
		c.key = string(pack.Append(key, c.group.Ports))
		// Where these fit depends on the job's own allocations, so no other speaks for them.
		if c.job.Type.PerNode() || c.job.Gang || len(c.group.Distinct) > 0 {
			c.key += c.ownKey()
		}
	}
	return c.key
}

func (c *claimant) ownKey() string { return string(pack.Append(nil, []string{c.job.ID, c.group.Name})) }

func (c *claimant) path() []model.NamespaceID { return c.chain.Last().Path }

func (c *claimant) protected() bool {
	protected, _ := c.chain.Protected()
	return protected
}

func (c *claimant) work(pool model.PoolID) namespace.Work {
	return namespace.Work{Namespace: c.job.Namespace, Pool: pool, Priority: c.job.Priority}
}

func (c *claimant) suits(s *seat) bool {
	return s.class != nil && c.rules.suits(s.host) && c.rules.allows(s.host)
}

// lacks returns what the seat has too little of for one more allocation, or "".
func (c *claimant) lacks(s *seat) string {
	if lack := s.lacks(c.group, c.rules.devices); lack != "" || s.hold == nil || s == c.vacated || !s.hold.binds(c, s) {
		return lack
	}
	if !s.ask(c.group).Within(s.free().Minus(s.held).Max(model.Resources{})) {
		return "room held for an earlier job"
	}
	return ""
}

// fitsEmpty reports whether an allocation would fit the seat if nothing else were there.
func (c *claimant) fitsEmpty(s *seat) bool {
	return (&seat{host: s.host}).lacks(c.group, c.rules.devices) == ""
}

// hardware returns the cores and GPUs that an allocation would have on a seat with room, or nil if it asks for none.
func (c *claimant) hardware(s *seat) *model.Hardware {
	if c.group.Resources.Cores == 0 && c.group.Resources.GPUs == 0 {
		return nil
	}
	return s.chooseHardware(c.group, c.rules.devices)
}

func (c *claimant) entry(s *seat, hardware *model.Hardware) namespace.Entry {
	return namespace.NewEntry(c.job, c.group, s.Pool, hardware)
}

// leastIn returns the least that an allocation could count for in a pool.
func (c *claimant) leastIn(pool model.PoolID) namespace.Entry {
	return namespace.NewEntry(c.job, c.group, pool, &model.Hardware{CPU: c.group.Resources.Cores, GPUShare: c.group.Resources.GPUs})
}

// leastOn returns the least that an allocation could count for on a seat, or on another of its class.
func (c *claimant) leastOn(s *seat) namespace.Entry {
	least := model.Hardware{CPU: coreCPU(s.Info, c.group.Resources.Cores)}
	for _, rule := range c.rules.devices {
		share := model.WholeGPU
		for i := range s.Info.GPUs {
			if gpu := &s.Info.GPUs[i]; gpu.Share < share && rule.takes(gpu) {
				share = gpu.Share
			}
		}
		least.GPUShare += int64(share * rule.Count)
	}
	return c.entry(s, &least)
}

// bar returns why the namespace may not have one more entry, or "".
func (c *claimant) bar(entry namespace.Entry) string {
	f := c.f
	if excess := f.books.Excess(c.chain, entry, nil); excess != nil {
		return excess.String()
	}
	return f.barsProtected(entry)
}

func (f *fleet) barsProtected(entry namespace.Entry) string {
	if len(f.guarantors) > 0 && f.books.Kind(entry.Work).Protected && !f.floorsIn(entry.Pool).AdmitsProtected(f.books, f.pathOf(entry.Namespace), entry.Charge) {
		return "protected work cannot borrow what is guaranteed to other namespaces"
	}
	return ""
}

// tier is the first thing that orders waiting work.
type tier int

const (
	guaranteedTier tier = iota
	ordinaryTier
	freeTier
)

// footing is how a claimant's next allocation stands in one pool.
type footing struct {
	*claimant
	namespace.Kind
	// reclaims is the deepest namespace of its path whose guarantee has room for it, or 0.
	reclaims model.NamespaceID
}

// footingOn returns how the claimant stands on a seat, and so on others of its class.
func (c *claimant) footingOn(s *seat) footing {
	at := footing{claimant: c, Kind: c.f.books.Kind(c.work(s.Pool))}
	if len(c.f.guarantors) > 0 && !at.Free {
		at.reclaims = c.f.floorsIn(s.Pool).Idle(c.f.books, c.path(), c.whole(s).Charge)
	}
	return at
}

func (at footing) tier() tier {
	switch {
	case at.Free:
		return freeTier
	case at.reclaims != 0:
		return guaranteedTier
	}
	return ordinaryTier
}

// grounds returns the rule by which the claimant may evict work of a kind in the
// namespace of a path, or "". Whether a guarantee shields that work is a further question.
func (at footing) grounds(kind namespace.Kind, path []model.NamespaceID) model.EvictionCause {
	switch {
	case kind.Protected || at.Free && !kind.Free: // or the two would evict each other for ever
		return ""
	case kind.Free && !at.Free:
		return model.EvictedAsFree
	case at.reclaims != 0 && !slices.Contains(path, at.reclaims):
		return model.EvictedAsBorrower
	case !at.outweighs(kind):
		return ""
	}
	roots, limitedBy := at.chain.MayEvict(at.f.snap.Namespace)
	if limitedBy != "" && !slices.ContainsFunc(roots, func(root model.NamespaceID) bool { return slices.Contains(path, root) }) {
		return ""
	}
	return model.EvictedByPriority
}

func (at footing) outweighs(kind namespace.Kind) bool {
	return kind.Priority <= at.Priority-preemptionGap && at.f.schedulingIn(at.Pool).Preemption[at.job.Type]
}

// wouldEvict reports whether the claimant could evict the other's next allocation, were that placed.
func (at footing) wouldEvict(other footing) bool {
	shielded := other.reclaims != 0 && !slices.Contains(at.path(), other.reclaims)
	return !shielded && at.job.JobKey != other.job.JobKey && at.grounds(other.Kind, other.path()) != ""
}

// hasPrey is a quick look at the totals: false means that the pool holds nothing that the claimant may evict.
func (at footing) hasPrey() bool {
	prey := at.f.books.Use(0, func(k namespace.Kind) bool {
		return k.Pool == at.Pool && !k.Protected && (k.Free || !at.Free) && (k.Free && !at.Free || at.reclaims != 0 || at.outweighs(k))
	})
	return prey[namespace.Allocations] > 0
}
