package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// Rehearsal is what would come of replacing one pool with another.
type Rehearsal struct {
	Moved, Batch int // allocations that would be handed over, and left to finish
	// Paused is those of Moved that would stop before their replacement starts, since their disk goes with them.
	Paused  int
	Evicted int
	Grown   int // spare nodes that would take work
	Misfits []Misfit
}

// Misfit is why a job, or with no ID a namespace, keeps a pool from being replaced.
type Misfit struct {
	model.JobKey
	Why string
}

type rehearsal struct {
	Rehearsal
	f        *fleet
	from, to model.PoolID
	leaving  []host
	// blind means that the new pool has had no machine to judge by.
	blind bool
}

// Rehearse places the work of one pool in another, on totals of its own. spare stands for
// the machines that the other may yet add. If blind, it checks only what is allowed, and not what fits.
func Rehearse(snap *state.Snapshot, region string, next state.Succession, spare []*model.Node, blind bool) Rehearsal {
	var jobs []*model.Job
	for record := range snap.Jobs(model.JobKey{}) {
		if pool := snap.Successor(record.Job.Pool); record.Status != state.JobDead && !record.Job.Stop && (pool == next.From || pool == model.AllPools) {
			jobs = append(jobs, record.Job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b *model.Job) int {
		return cmp.Or(model.OneIf(b.Type.PerNode())-model.OneIf(a.Type.PerNode()), cmp.Compare(largest(b), largest(a)))
	})
	r := &rehearsal{f: newFleet(snap.Supposing(next), region, func(model.JobKey) {}), from: next.From, to: next.To, blind: blind}
	for _, node := range snap.PoolNodes(next.From) {
		r.leaving = append(r.leaving, hostOf(snap, region, node))
		closed := *node
		closed.Ineligible = true
		r.f.setNode(state.Change[model.Node]{Old: node, New: &closed})
	}
	for _, node := range spare {
		r.f.setNode(state.Change[model.Node]{New: node})
	}
	r.f.reindex()
	r.checkQuotas()
	taken := map[model.ID]bool{}
	for _, job := range jobs {
		for _, placed := range r.job(job) {
			taken[placed.Node] = taken[placed.Node] || !job.Type.PerNode()
		}
	}
	for _, node := range spare {
		r.Grown += model.OneIf(taken[node.ID])
	}
	return r.Rehearsal
}

// largest orders jobs so that the hardest to fit are tried first.
func largest(job *model.Job) (size int64) {
	for _, g := range job.Groups {
		size = max(size, g.Resources.GPUs<<40+g.Resources.CPU+g.Resources.MemoryMB)
	}
	return size
}

// checkQuotas finds the new pool's quotas that the old one's work would take past their limits.
func (r *rehearsal) checkQuotas() {
	name := r.f.snap.Pool(r.to).Name
	for ns := range r.f.snap.Namespaces("") {
		for _, q := range ns.Limits.Sharing.Quotas {
			if q.Pool != name {
				continue
			}
			used := r.f.books.QuotaUse(ns.ID, q)
			added := r.f.books.Use(ns.ID, func(k namespace.Kind) bool { return k.Pool == r.from && k.Priority >= q.MinPriority })
			for d := range namespace.Dimensions {
				if added[d] > 0 && used[d] > q.Limit[d] {
					r.Misfits = append(r.Misfits, Misfit{model.JobKey{Namespace: ns.ID}, fmt.Sprintf("it would use %s under its %s", d.Format(used[d]), q.Describe(d))})
				}
			}
		}
	}
}

func (r *rehearsal) job(job *model.Job) (placed []state.Placement) {
	f := r.f
	p := newPass(f.snap, f.region, job, f.snap.Time, newRand(), Pace{Slice: math.MaxInt, Parts: 1})
	p.effort, p.dry = math.MaxInt, true
	named := job.Pool != model.AllPools
	if err := f.snap.CheckLimits(job); err != nil && named {
		r.Misfits = append(r.Misfits, Misfit{job.JobKey, err.Error()})
		return nil
	}
	for _, group := range job.Groups {
		g := &groupPass{pass: p, name: group.Name, job: p.job, group: group}
		p.groups = append(p.groups, g)
		if r.request(g); named && len(g.requests) == 0 && group.Count > 0 && !r.blind && r.losesItsPlace(g) {
			r.Misfits = append(r.Misfits, Misfit{job.JobKey, fmt.Sprintf("group %q could run on no node there", g.name)})
		}
	}
	if r.blind {
		return nil
	}
	p.placeGroups(f)
	f.reindex()
	r.Evicted += len(p.evictions)
	for _, g := range p.groups {
		if placed = append(placed, g.placed...); g.shortfall != nil && (named || !job.Type.PerNode()) {
			r.Misfits = append(r.Misfits, Misfit{job.JobKey, describeShortfall(g.shortfall)})
		}
	}
	return placed
}

// request asks for what a group would need in the new pool, and counts what would leave the old.
func (r *rehearsal) request(g *groupPass) {
	standing := g.standing.of(g.name)
	for a := range g.snap.JobAllocs(g.job) {
		switch m := (&member{Allocation: a, host: g.host(a.Node)}); {
		case a.Group.Name != g.name || !a.Live() || !a.Next.IsZero():
		case a.Pool != r.from || g.job.Type.PerNode():
			standing[a.Node]++
		case g.job.Type == model.Batch:
			r.Batch++
		default:
			r.Moved, r.Paused = r.Moved+1, r.Paused+model.OneIf(g.group.Disk.Migrate)
			g.handOver(m, false)
		}
	}
	if !g.job.Type.PerNode() || g.job.IsPattern() {
		return
	}
	c := g.claimant(r.f)
	for id, s := range r.f.seats {
		if s.Pool == r.to && standing[id] == 0 && c.suits(s) && (g.job.Type == model.System || g.job.Pool != model.AllPools) {
			g.requests = append(g.requests, request{slot: slot{node: id}})
		}
	}
}

// losesItsPlace reports whether a group could run on some node of the old pool, and on none of the new.
func (r *rehearsal) losesItsPlace(g *groupPass) bool {
	c := g.claimant(r.f)
	for _, s := range r.f.seats {
		if s.Pool == r.to && c.suits(s) && c.fitsEmpty(s) {
			return false
		}
	}
	return slices.ContainsFunc(r.leaving, func(h host) bool { return g.mayStayOn(h) && c.fitsEmpty(&seat{host: h}) })
}

func describeShortfall(s *model.Shortfall) string {
	var reasons []string
	for _, reason := range slices.Sorted(maps.Keys(s.Filtered)) {
		reasons = append(reasons, "ruled out by "+reason)
	}
	for _, lack := range slices.Sorted(maps.Keys(s.Exhausted)) {
		reasons = append(reasons, lack+" exhausted")
	}
	why := cmp.Or(s.Barred, strings.Join(reasons, ", "), "no node takes work in its datacenters")
	return fmt.Sprintf("group %q finds no place for %d (%s)", s.Group, s.Missing, why)
}
