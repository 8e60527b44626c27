package scheduler

import (
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/state"
	"drover/namespace"
)

// permit is what a job's namespace lets it be placed on today. Unlike rules, it
// says nothing of what already runs: tightening a namespace stops nothing.
type permit struct {
	refusal string // why nothing at all may be placed
	pools   namespace.Bounds
}

func permitFor(snap *state.Snapshot, job *model.Job) permit {
	p := permit{pools: snap.Chain(snap.Namespace(job.Namespace)).NodePools()}
	if err := snap.CheckLimits(job); err != nil {
		p.refusal = err.Error()
	}
	return p
}

func (p permit) key() string {
	if len(p.pools) == 0 {
		return p.refusal
	}
	return string(pack.Append([]byte(p.refusal), p.pools))
}

// mayUse reports whether the namespace may use the nodes of h's pool, and so know of them.
func (p permit) mayUse(h host) bool { return p.pools.Objector(h.facts.Pool) == "" }

func (p permit) allows(h host) bool { return p.refusal == "" && p.mayUse(h) }
