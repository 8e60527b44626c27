package state

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"drover/internal/model"
	"drover/ledger"
	"drover/namespace"
)

// heldChange is how much more the allocations of a source reserve after an entry.
type heldChange struct {
	source ledger.Source
	by     ledger.Held
}

// meter notes a change to an allocation, for settleMeters.
func (db *db) meter(was, now *model.Allocation) {
	if db.Cluster.UsageSince == 0 {
		return
	}
	if was == nil {
		now.MicroCores = ledger.MicroCores(now.Group, db.Node(now.Node))
	}
	wasLive, nowLive := was != nil && was.Live(), now != nil && now.Live()
	if wasLive && nowLive && was.Job == now.Job && was.Pool == now.Pool {
		return
	}
	if wasLive {
		db.noteHeld(was, -1)
	}
	if nowLive {
		db.noteHeld(now, 1)
	}
}

func (db *db) noteHeld(a *model.Allocation, n int64) {
	source, last := ledger.SourceOf(a), len(db.metered)-1
	if last < 0 || db.metered[last].source != source {
		db.metered, last = append(db.metered, heldChange{source: source}), last+1
	}
	db.metered[last].by = db.metered[last].by.Plus(n, ledger.HeldBy(a))
}

// settleMeters winds each meter whose allocations or terms the entry changed, once.
func (db *db) settleMeters() {
	slices.SortFunc(db.metered, func(a, b heldChange) int { return compareSources(a.source, b.source) })
	var by ledger.Held
	for i, change := range db.metered {
		if by = by.Plus(1, change.by); i+1 == len(db.metered) || db.metered[i+1].source != change.source {
			db.rewind(change.source, by)
			by = ledger.Held{}
		}
	}
	db.metered = db.metered[:0]

	for _, c := range db.changes.Namespaces {
		if c.New == nil {
			db.dropTotals(db.lines.from(lineKey{owner: c.Old.ID}, func(k lineKey) bool { return k.span == 0 && k.owner == c.Old.ID }), "")
		} else if namespace.Reopens(c.Old, c.New) {
			for ns := range db.Subtree(c.New) {
				db.rewindAll(db.meters.from(ledger.Source{Namespace: ns.ID}, func(s ledger.Source) bool { return s.Namespace == ns.ID }))
			}
		}
	}
	for _, c := range db.changes.Pools {
		if c.New == nil {
			db.dropTotals(db.totals(), c.Old.Name)
		} else if c.Old != nil {
			db.rewindAll(db.meters.all())
		}
	}
}

// dropTotals deletes those of a pool, or with "" all of them.
func (db *db) dropTotals(totals iter.Seq[*ledger.Line], pool string) {
	for _, line := range slices.Collect(totals) {
		if pool == "" || line.Account.Pool == pool {
			db.dropLine(line)
		}
	}
}

func (db *db) rewindAll(meters iter.Seq[*ledger.Meter]) {
	for _, m := range slices.Collect(meters) {
		db.rewind(m.Source, ledger.Held{})
	}
}

// rewind posts what a meter has counted and starts it again on today's terms, unless nothing would differ.
func (db *db) rewind(source ledger.Source, by ledger.Held) {
	was, now := db.meters.get(source), db.newMeter(source)
	if was != nil {
		if by == (ledger.Held{}) && (now == nil || was.Tariff == now.Tariff && was.Account.Compare(now.Account) == 0) {
			return
		}
		db.post(was, db.Time)
		by = by.Plus(1, was.Held)
	}
	if now == nil || by == (ledger.Held{}) {
		now = nil
	} else {
		now.Held = by
	}
	db.changed[Usage] = db.Index
	db.meters.set(source, now)
}

// newMeter returns a meter that starts now, or nil if the source's namespace is gone.
func (db *db) newMeter(source ledger.Source) *ledger.Meter {
	ns := db.Namespace(source.Namespace)
	if ns == nil {
		return nil
	}
	account := &ledger.Account{Path: ns.Path, Namespace: ns.Name, Job: source.Job, Priority: db.Chain(ns).Priorities().Clamp(source.Priority)}
	m := &ledger.Meter{Source: source, Account: account, Since: db.Time}
	if pool := db.Pool(source.Pool); pool != nil {
		account.Pool, m.Tariff = pool.Name, ledger.TariffOf(pool.Price, account.Priority)
	}
	return m
}

// post puts in the lines what a meter has counted up to a time.
func (db *db) post(m *ledger.Meter, to model.Time) {
	if to <= m.Since {
		return
	}
	for line := range m.Lines(to) {
		db.addLine(line)
	}
	posting, path := m.Read(0, to), m.Account.Path
	db.addLine(ledger.Line{Account: &ledger.Account{Path: path[len(path)-1:], Pool: m.Account.Pool}, Amount: posting.Amount})
	db.changes.Usage = append(db.changes.Usage, posting)
}

// settleSize bounds the meters, and the lines, that one SettleUsage takes, so that other writes pass between.
const settleSize = 1024

// SettleUsage posts some meters up to the start of the hour, sums some old hours into
// days, and drops some old days. It changes no bill, so it may be repeated or missed.
//
// The first one opens the ledger. Servers that were upgraded hold snapshots of
// different times, so only an entry can give them the same start.
type SettleUsage struct{ Meters []ledger.Source }

// UnsettledUsage yields the commands that bring the ledger up to a time.
func (s *Snapshot) UnsettledUsage(now model.Time) iter.Seq[*SettleUsage] {
	return func(yield func(*SettleUsage) bool) {
		var due []ledger.Source
		for m := range s.meters.all() {
			if m.Since < ledger.Floor(now, ledger.Hour) {
				due = append(due, m.Source)
			}
		}
		old := model.OneIf(s.Cluster.UsageSince == 0)
		for range s.oldLines(now) {
			old++
		}
		for ; len(due) > 0 || old > 0; old -= settleSize {
			n := min(len(due), settleSize)
			if !yield(&SettleUsage{due[:n]}) {
				return
			}
			due = due[n:]
		}
	}
}

// oldLines lists the days and then the hours that have been kept long enough.
func (s *Snapshot) oldLines(now model.Time) iter.Seq[*ledger.Line] {
	return func(yield func(*ledger.Line) bool) {
		for line := range s.linesIn(ledger.Day, 0, ledger.DaysFrom(now)) {
			if !yield(line) {
				return
			}
		}
		s.linesIn(ledger.Hour, 0, ledger.HoursFrom(now))(yield)
	}
}

func (c *SettleUsage) apply(db *db) error {
	db.changed[Usage] = db.Index
	if db.Cluster.UsageSince == 0 {
		db.openLedger()
	}
	hour := ledger.Floor(db.Time, ledger.Hour)
	for _, source := range c.Meters {
		if was := db.meters.get(source); was != nil && was.Since < hour {
			db.post(was, hour)
			now := *was
			now.Since = hour
			db.meters.set(source, &now)
		}
	}
	var old []*ledger.Line
	for line := range db.oldLines(db.Time) {
		if old = append(old, line); len(old) == settleSize {
			break
		}
	}
	for _, line := range old {
		if db.dropLine(line); line.Start >= ledger.DaysFrom(db.Time) {
			db.addLine(ledger.Line{Span: ledger.Day, Start: ledger.Floor(line.Start, ledger.Day), Account: line.Account, Amount: line.Amount})
		}
	}
	return nil
}

// openLedger starts to count the allocations that are live already. Nothing that others watch changes in them.
func (db *db) openLedger() {
	db.Cluster.UsageSince = db.Time
	for _, was := range slices.Collect(db.AllAllocs()) {
		if was.Live() {
			now := *was
			db.meter(nil, &now)
			db.indexAlloc(was, was, &now)
		}
	}
}

func (db *db) auditMeters() error {
	recount, held := map[ledger.Source]ledger.Held{}, map[ledger.Source]ledger.Held{}
	for a := range db.AllAllocs() {
		if source := ledger.SourceOf(a); db.Cluster.UsageSince != 0 && a.Live() && ledger.HeldBy(a) != (ledger.Held{}) {
			recount[source] = recount[source].Plus(1, ledger.HeldBy(a))
		}
	}
	for m := range db.meters.all() {
		held[m.Source] = m.Held
	}
	if !maps.Equal(held, recount) {
		return errors.New("the usage meters differ from a recount")
	}
	return nil
}
