package scheduler

import (
	"cmp"
	"slices"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// heldUpdates is the in-place updates of a group that must wait, and why.
type heldUpdates struct {
	count int
	bar   string
}

// mayBar reports whether a change of priority in a namespace may have to wait.
func mayBar(chain namespace.Chain) bool {
	protected, _ := chain.Protected()
	return protected || chain.HasQuotas()
}

// chargeUpdates counts the in-place updates that change priority in their new band, and drops those that do not fit there.
func (p *pass) chargeUpdates(f *fleet) map[*model.Group]*heldUpdates {
	chain := f.snap.Chain(f.snap.Namespace(p.job.Namespace))
	if len(p.edits) == 0 || !mayBar(chain) {
		return nil
	}
	held := map[*model.Group]*heldUpdates{}
	p.edits = slices.DeleteFunc(p.edits, func(e *state.Edit) bool {
		a := f.snap.Alloc(e.ID)
		if !e.Adopt || a == nil || !a.Live() || f.inFlight[a.ID] != nil || a.Job.Priority == p.job.Priority {
			return false
		}
		now := namespace.NewEntry(p.job, a.Group, a.Pool, a.Hardware)
		bar := f.barsUpdate(chain, a, now)
		if bar == "" {
			p.keep(f.promiseChange(a, true, now))
			return false
		}
		group := p.job.Group(a.Group.Name)
		held[group] = cmp.Or(held[group], &heldUpdates{bar: bar})
		held[group].count++
		e.Adopt, e.Health = false, a.Health
		return !e.Reconnected
	})
	return held
}

// barsUpdate returns why an allocation may not come to count as now, or "".
func (f *fleet) barsUpdate(chain namespace.Chain, a *model.Allocation, now namespace.Entry) string {
	if a.Shadow { // the original counts for it, at the old priority
		return "its priority changes once the allocation that it replaces has stopped"
	}
	was := namespace.WorkOf(a)
	if excess := f.books.Excess(chain, now, &was); excess != nil {
		return excess.String()
	}
	if f.books.Kind(was).Protected {
		return ""
	}
	return f.barsProtected(now)
}
