package httpapi

import (
	"cmp"
	"strconv"
	"time"

	"drover/agent/server"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

const (
	defaultWait = 5 * time.Minute
	maxWait     = 10 * time.Minute
)

// subject finds what a read is about in the call's state, and authorises the
// caller on it. It runs at every wake-up, so it renders nothing. Its mark holds
// beside a NotFound too, so that a caller can wait for something to appear.
type subject[S any] func(*call) (S, mark, error)

// mark is when a subject last changed, and how to hear of the next time.
type mark struct {
	index uint64
	topic state.Topic
}

// table is the subject of a list of a whole table.
func table(t state.Table) subject[state.Table] {
	return func(c *call) (state.Table, mark, error) { return t, c.tableMark(t), nil }
}

func (c *call) tableMark(t state.Table) mark {
	return mark{c.state.TableIndex(t), state.Topic{Table: t}}
}

// await returns a subject once its index has passed ?index, or ?wait has run out.
func await[S any](c *call, find subject[S]) (found S, err error) {
	past, wait := c.params.number("index"), min(cmp.Or(c.params.duration("wait"), defaultWait), maxWait)
	if c.params.err != nil {
		return found, c.params.err
	}
	w := watch{call: c, until: time.Now().Add(wait)}
	defer w.close()
	for {
		found, at, err := find(c)
		if err != nil && (refusal.KindOf(err) != refusal.NotFound || at.index == 0) {
			return found, err
		}
		if at.index > past || w.expired {
			c.setQueryMeta(at.index)
			return found, err
		}
		if err := w.next(at.topic); err != nil {
			return found, err
		}
	}
}

// watch is the waiting of one blocking query.
type watch struct {
	*call
	until   time.Time
	expired bool

	topic   state.Topic
	changed <-chan struct{}
	stop    func()
	rights  rightsWatch
}

// next refreshes the call when topic or the caller's rights may have changed, or the time is up.
func (w *watch) next(topic state.Topic) error {
	if w.stop == nil || topic != w.topic {
		w.close()
		w.topic = topic
		w.changed, w.stop = w.config.Server.State().Watch(topic)
		w.rights = w.watchRights()
		return w.refresh() // a change may have come before the watch
	}
	select {
	case <-w.changed:
	case <-w.rights.changed:
	case <-w.lapse():
	case <-time.After(time.Until(w.until)):
	case <-w.deposed:
		return server.ErrNotLeader
	case <-w.ctx.Done():
		return w.abandoned()
	}
	w.expired = !time.Now().Before(w.until)
	return w.refresh()
}

func (w *watch) close() {
	if w.stop != nil {
		w.stop()
		w.rights.stop()
	}
}

// abandoned is the answer once the call's context has ended. Only a caller whose agent is stopping reads it.
func (c *call) abandoned() error { return unavailablef("the request was cut short: %w", c.ctx.Err()) }

func (c *call) setQueryMeta(index uint64) {
	known, contact := leaderKnown, noStaleness
	if c.deposed == nil {
		is, since := c.leaderContact()
		known, contact = []string{strconv.FormatBool(is)}, []string{strconv.FormatInt(since.Milliseconds(), 10)}
	}
	c.w.setIndex(index)
	c.w.Header()["X-Nomad-Knownleader"], c.w.Header()["X-Nomad-Lastcontact"] = known, contact
}

// rightsOver is table for one whose rows show by the caller's rights, under names that follow namespaces.
func rightsOver(t state.Table) subject[state.Table] {
	return func(c *call) (state.Table, mark, error) { return t, c.rightsMark(t), nil }
}

func (c *call) rightsMark(t state.Table) mark {
	at := c.tableMark(t)
	at.index = max(at.index, c.state.Cluster.RightsIndex)
	return at
}

// rowByID finds the row whose ID is in the path.
func rowByID[Row any](c *call, kind string, t state.Table, get func(model.ID) *Row, modified func(*Row) uint64) (*Row, mark, error) {
	id, err := c.id(kind)
	if err != nil {
		return nil, mark{}, err
	}
	row := get(id)
	if row == nil {
		return nil, mark{c.state.TableIndex(t), state.Topic{ID: id}}, notFound(kind)
	}
	return row, mark{modified(row), state.Topic{ID: id}}, nil
}
