package ledger

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"drover/internal/model"
)

// The lengths of the periods that lines cover, which start on the hour and at midnight UTC.
const (
	Hour = time.Hour
	Day  = 24 * time.Hour
)

// The bounds on the ledger's size.
const (
	KeepHours = 7 * Day
	KeepDays  = 400 * Day
	// MaxNamed is how many lines of one namespace and period name their job.
	MaxNamed = 1000
)

// Floor returns the start of the period that t is in.
func Floor(t model.Time, span time.Duration) model.Time { return t - t%model.Time(span) }

// HoursFrom returns the midnight from which there is hourly detail at a time.
func HoursFrom(now model.Time) model.Time { return Floor(max(now.Add(-KeepHours), 0), Day) }

// DaysFrom returns the midnight before which nothing is kept at a time.
func DaysFrom(now model.Time) model.Time { return Floor(max(now.Add(-KeepDays), 0), Day) }

// SpanAt returns the length of the period that t is in, as of now.
func SpanAt(t, now model.Time) time.Duration {
	if t < HoursFrom(now) {
		return Day
	}
	return Hour
}

// Account is whom some usage is billed to, as things stood at its time. It never changes.
type Account struct {
	Path      []model.NamespaceID // the ancestors, then the namespace
	Namespace string
	Job       string // a child's parent; empty for those beyond MaxNamed
	Pool      string
	Priority  int // clamped
}

// Owner returns the account's namespace.
func (a *Account) Owner() model.NamespaceID { return a.Path[len(a.Path)-1] }

// Compare orders accounts, with those of a namespace together.
func (a *Account) Compare(o *Account) int {
	if order := cmp.Or(cmp.Compare(a.Owner(), o.Owner()), strings.Compare(a.Job, o.Job)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Pool, o.Pool), cmp.Compare(a.Priority, o.Priority), strings.Compare(a.Namespace, o.Namespace), slices.Compare(a.Path, o.Path))
}

// Line is what an account used in one period.
type Line struct {
	Span    time.Duration // Hour or Day; 0 for the total of a namespace in a pool since the ledger opened
	Start   model.Time
	Account *Account
	Amount  Amount
}

// Source is the allocations that one Meter counts.
type Source struct {
	Namespace model.NamespaceID
	Job       string
	Pool      model.PoolID
	Priority  int // as submitted
}

// SourceOf returns what an allocation is counted under.
func SourceOf(a *model.Allocation) Source {
	source := Source{a.Job.Namespace, a.Job.ID, a.Pool, a.Job.Priority}
	if a.Job.Launch != nil {
		source.Job = a.Job.Launch.Parent
	}
	return source
}

// Meter is usage that runs on at a steady rate, and is in the lines only up to Since.
type Meter struct {
	Source  Source
	Account *Account
	Tariff  Tariff
	Held    Held
	Since   model.Time
}

// Posting is what a meter counted from one time to another.
type Posting struct {
	Account  *Account
	From, To model.Time
	Amount   Amount
}

// Read returns what the meter counts between two times.
func (m *Meter) Read(from, to model.Time) Posting {
	from = max(from, m.Since)
	return Posting{m.Account, from, to, m.Held.Over(time.Duration(max(to-from, 0)), m.Tariff)}
}

// Lines cuts what the meter counts up to a time into the periods that are kept then.
func (m *Meter) Lines(to model.Time) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		for from := max(m.Since, DaysFrom(to)); from < to; {
			span := SpanAt(from, to)
			start := Floor(from, span)
			if !yield(Line{span, start, m.Account, m.Read(from, min(start.Add(span), to)).Amount}) {
				return
			}
			from = start.Add(span)
		}
	}
}
