package scheduler

import (
	"fmt"
	"slices"

	"github.com/ryanuber/go-glob"

	"drover/internal/constraint"
	"drover/internal/model"
	"drover/internal/state"
)

// host is a node, with what jobs may ask about it.
type host struct {
	*model.Node
	facts model.NodeFacts
}

func hostOf(snap *state.Snapshot, region string, node *model.Node) host {
	return host{node, model.NodeFacts{ID: node.ID, Pool: snap.Pool(node.Pool).Name, Region: region, NodeInfo: node.Info}}
}

// goneHost stands for a node that was purged. Its Info is nil.
func goneHost(id model.ID) *host { return &host{Node: &model.Node{ID: id}} }

type check struct {
	*constraint.Check
	text   string
	weight int // of an affinity
}

// rules is a group's demands on a node, compiled.
type rules struct {
	pool        model.PoolID
	datacenters []string
	needs
	devices     []deviceRule
	classChecks []check // the same verdict on every node of a class
	nodeChecks  []check
	affinities  []check
	// broken is why no node suits: a stored constraint that no longer compiles.
	broken string
}

func compileRules(job *model.Job, group *model.Group) *rules {
	r := &rules{pool: job.Pool, datacenters: job.Datacenters, needs: needsOf(group)}
	r.compileDevices(group)
	for _, c := range group.Constraints {
		if compiled, ok := r.compile(c, 0); ok && compiled.PerNode() {
			r.nodeChecks = append(r.nodeChecks, compiled)
		} else if ok {
			r.classChecks = append(r.classChecks, compiled)
		}
	}
	for _, a := range group.Affinities {
		if compiled, ok := r.compile(a.Constraint, a.Weight); ok {
			r.affinities = append(r.affinities, compiled)
		}
	}
	return r
}

func (r *rules) compile(c model.Constraint, weight int) (check, bool) {
	compiled, err := constraint.Compile(c)
	if err != nil {
		r.broken = fmt.Sprintf("%s: %v", c, err)
	}
	return check{compiled, c.String(), weight}, err == nil
}

func (r *rules) inPool(h host) bool { return r.pool == model.AllPools || r.pool == h.Pool }

func (r *rules) inDatacenter(h host) bool {
	return slices.ContainsFunc(r.datacenters, func(pattern string) bool { return glob.Glob(pattern, h.Info.Datacenter) })
}

// classObjection returns what rules out h and every node of its class, or "".
func (r *rules) classObjection(h host) string {
	if r.broken != "" {
		return r.broken
	}
	if missing := r.unmet(h.Info); missing != "" {
		return missing
	}
	return firstUnmet(r.classChecks, h)
}

func firstUnmet(checks []check, h host) string {
	for _, c := range checks {
		if !c.Met(h.facts) {
			return c.text
		}
	}
	return ""
}

func (r *rules) suitsClass(h host) bool {
	return r.inPool(h) && r.inDatacenter(h) && r.classObjection(h) == ""
}

func (r *rules) suits(h host) bool { return r.suitsClass(h) && firstUnmet(r.nodeChecks, h) == "" }

// affinity sums the weights of the affinities that h meets.
func (r *rules) affinity(h host) (sum int) {
	for _, a := range r.affinities {
		if a.Met(h.facts) {
			sum += a.weight
		}
	}
	for i := range r.devices {
		sum += r.devices[i].likingOf(h.Info)
	}
	return sum
}
