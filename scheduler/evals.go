package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"drover/internal/model"
	"drover/internal/state"
)

// explainedEvals is how many of the evaluations that one pass answers get a copy of its shortfalls.
const explainedEvals = 4

// evalsPerPlan bounds those that a plan makes, answers and cancels, each. A job can have one for every allocation.
const evalsPerPlan = 512

// evaluations is a job's open evaluations, as a pass finds them.
//
// The scheduler acts on the state of a job, not on its evaluations: a user's
// command leaves a pending one to be answered, and for any other trigger the pass
// writes the record itself, in the same log entry as its work, and only if there
// is any. So no wake-up can be lost with a leader, and none costs a commit.
type evaluations struct {
	due     []*model.Evaluation // oldest first
	blocked *model.Evaluation
	delayed map[model.ID]*model.Evaluation // the ones still wanted are taken out
	fresh   []*model.Evaluation            // new delayed ones
}

func (p *pass) readEvals() {
	for e := range p.snap.JobEvals(p.job) {
		switch {
		case e.Status == model.EvalBlocked:
			p.evals.blocked = e
		case e.Status != model.EvalPending:
		case e.WaitUntil <= p.now:
			p.evals.due = append(p.evals.due, e)
		default:
			if p.evals.delayed == nil {
				p.evals.delayed = map[model.ID]*model.Evaluation{}
			}
			p.evals.delayed[e.ID] = e
		}
	}
	slices.SortStableFunc(p.evals.due, func(a, b *model.Evaluation) int { return cmp.Compare(a.CreateIndex, b.CreateIndex) })
}

// followUp shows users when a failed allocation will be replaced. Those that are
// due at the same time share an evaluation.
func (p *pass) followUp(m *member, at model.Time) {
	if e := p.snap.Eval(m.Followup); e != nil && e.Status == model.EvalPending && e.WaitUntil > p.now {
		delete(p.evals.delayed, e.ID)
		return
	}
	i := slices.IndexFunc(p.evals.fresh, func(e *model.Evaluation) bool { return e.WaitUntil == at })
	if i < 0 && len(p.evals.fresh) >= min(evalsPerPlan, p.room) {
		p.more = true
		return
	} else if i < 0 {
		e := state.NewEval(p.newID(), p.job, model.TriggerFailure, 0)
		e.WaitUntil = at
		i, p.evals.fresh = len(p.evals.fresh), append(p.evals.fresh, e)
	}
	p.change(m).Followup = p.evals.fresh[i].ID
}

// concludeEvals returns the evaluation that the pass's work belongs to, and those to write.
func (p *pass) concludeEvals(trigger model.Trigger, notable bool, shortfalls []model.Shortfall) (model.ID, []*model.Evaluation) {
	found := p.evals
	writes := found.fresh
	rewrite := func(e *model.Evaluation, status model.EvalStatus) *model.Evaluation {
		now := *e
		now.Status = status
		writes = append(writes, &now)
		return &now
	}

	cancelDelayed := func() {
		for _, e := range slices.SortedFunc(maps.Values(found.delayed), byWait)[:min(len(found.delayed), evalsPerPlan)] {
			rewrite(e, model.EvalCanceled)
		}
	}
	if early := max(len(found.due)-evalsPerPlan, 0); !p.more && (early > 0 || len(found.delayed) > evalsPerPlan) {
		for _, e := range found.due[:min(early, evalsPerPlan)] { // the newest wait for the last plan, to say how it went
			rewrite(e, model.EvalComplete)
		}
		cancelDelayed()
		p.more = true
	}

	var current *model.Evaluation
	switch {
	case len(found.due) > 0:
		current = found.due[len(found.due)-1]
	case found.blocked != nil && (trigger == model.TriggerQueued || !notable):
		current = found.blocked
	case notable || len(shortfalls) > 0:
		current = state.NewEval(p.newID(), p.job, trigger, 0)
		if found.due = append(found.due, current); p.more {
			writes = append(writes, current)
		}
	}
	var id model.ID
	if current != nil {
		id = current.ID
	}
	if p.more {
		return id, writes
	}

	blocked := found.blocked
	switch short := len(shortfalls) > 0; {
	case short && blocked == nil:
		blocked = state.NewEval(p.newID(), p.job, model.TriggerQueued, 0)
		blocked.Previous = id
		fallthrough
	case short && (blocked.JobModifyIndex != p.job.ModifyIndex || !slices.EqualFunc(blocked.Shortfalls, shortfalls, sameShortfall)):
		blocked = rewrite(blocked, model.EvalBlocked)
		blocked.Shortfalls, blocked.JobModifyIndex, blocked.Priority = shortfalls, p.job.ModifyIndex, p.job.Priority
	case !short && blocked != nil && blocked == current:
		rewrite(blocked, model.EvalComplete).Shortfalls = nil
	case !short && blocked != nil:
		rewrite(blocked, model.EvalCanceled)
	}
	for i, e := range found.due {
		if done := rewrite(e, model.EvalComplete); len(shortfalls) > 0 {
			if done.Blocked = blocked.ID; len(found.due)-i <= explainedEvals {
				done.Shortfalls = shortfalls
			}
		}
	}
	cancelDelayed()
	return id, writes
}

func byWait(a, b *model.Evaluation) int { return cmp.Compare(a.WaitUntil, b.WaitUntil) }

func sameShortfall(a, b model.Shortfall) bool {
	return a.Group == b.Group && a.Missing == b.Missing && a.InPool == b.InPool && a.Barred == b.Barred &&
		maps.Equal(a.Datacenters, b.Datacenters) && maps.Equal(a.Filtered, b.Filtered) && maps.Equal(a.Exhausted, b.Exhausted)
}
