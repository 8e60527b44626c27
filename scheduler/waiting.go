package scheduler

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"

	"drover/internal/model"
	"drover/internal/pack"
)

// waitingRoom holds the jobs that lack room, in lines of one tenant's jobs that
// ask for the same thing. Free room wakes only the head of a line. If the head
// gets all it wants it wakes the next; if not, neither would the next. So ten
// thousand waiting jobs cost one failed pass for each free slot, not ten thousand.
type waitingRoom struct {
	lines map[string]*line
	jobs  map[model.JobKey][]ticket
	wake  func(model.JobKey)
}

type line struct {
	key     string
	rules   *cachedRules
	group   *model.Group // any member's: they ask for the same
	members *btree.BTreeG[*model.Job]
	swaps   bool
}

type ticket struct {
	line *line
	job  *model.Job
}

// need is what one group of a job waits for.
type need struct {
	rules *cachedRules
	group *model.Group
	// swaps means that it waits to replace an allocation, whose room it may use too.
	swaps bool
}

func newWaitingRoom(wake func(model.JobKey)) waitingRoom {
	return waitingRoom{map[string]*line{}, map[model.JobKey][]ticket{}, wake}
}

func aheadInLine(a, b *model.Job) bool {
	if a.Priority != b.Priority {
		return a.Priority > b.Priority
	}
	return a.CreateIndex < b.CreateIndex
}

func (n need) lineKey(job *model.Job) string {
	key := pack.Append([]byte(n.rules.key), job.Namespace)
	key = pack.Append(key, n.group.Resources)
	key = pack.Append(key, n.group.Ports)
	// Where these fit depends on the job's own allocations, so no other speaks for them.
	if n.swaps || job.Type.PerNode() || len(n.group.Distinct) > 0 {
		key = pack.Append(key, []string{job.ID, n.group.Name})
	}
	return string(key)
}

// set replaces what a job waits for. With no needs, job may be nil.
func (w *waitingRoom) set(key model.JobKey, job *model.Job, needs []need) {
	left := w.jobs[key]
	delete(w.jobs, key)
	for _, t := range left {
		if t.line.members.Delete(t.job); t.line.members.Len() == 0 {
			delete(w.lines, t.line.key)
		}
	}
	for _, n := range needs {
		lineKey := n.lineKey(job)
		l := w.lines[lineKey]
		if l == nil {
			l = &line{lineKey, n.rules, n.group, btree.NewBTreeGOptions(aheadInLine, btree.Options{NoLocks: true}), n.swaps}
			w.lines[lineKey] = l
		}
		l.members.Set(job)
		w.jobs[key] = append(w.jobs[key], ticket{l, job})
	}
	for _, t := range left {
		if !slices.ContainsFunc(w.jobs[key], func(held ticket) bool { return held.line == t.line }) {
			w.wakeHead(t.line)
		}
	}
}

func (w *waitingRoom) wakeHead(l *line) {
	if head, ok := l.members.Min(); ok {
		w.wake(head.JobKey)
	}
}

// offer wakes the lines that one of the seats could serve, oldest head first.
func (w *waitingRoom) offer(seats []*seat) {
	if len(seats) == 0 {
		return
	}
	var served []*line
	for _, l := range w.lines {
		if slices.ContainsFunc(seats, l.fits) {
			served = append(served, l)
		}
	}
	slices.SortFunc(served, func(a, b *line) int {
		headA, _ := a.members.Min()
		headB, _ := b.members.Min()
		return cmp.Compare(headA.CreateIndex, headB.CreateIndex)
	})
	for _, l := range served {
		w.wakeHead(l)
	}
}

func (l *line) fits(s *seat) bool {
	return (l.swaps || s.lacks(l.group) == "") && l.rules.suits(s.host) && l.rules.allows(s.host)
}
