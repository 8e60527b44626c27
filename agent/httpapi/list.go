package httpapi

import (
	"bufio"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"drover/agent/bodies"
	"drover/internal/refusal"
)

// listing describes a list. Rows stay pointers into the state until the moment they are written.
type listing[Row any] struct {
	// rows are those that the caller may see and asked for, from ?next_token on.
	rows iter.Seq[*Row]
	// token is the ?next_token that starts a page at a row.
	token func(*Row) string
	// item is what the list shows of a row, and whole what ?filter is tried on, if that differs.
	item, whole func(*Row) (any, error)
	reversible  bool // rows honours ?reverse
}

func (l listing[Row]) write(c *call) error {
	if c.params.flag("reverse") && !l.reversible {
		return refusal.Invalid.Errorf("this list cannot be reversed")
	}
	rows, err := l.page(c)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(bodies.Impatient(c.w), 16<<10)
	enc := jsontext.NewEncoder(out, c.encoding())
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for row := range rows {
		if err := c.pace(); err != nil {
			return err
		}
		item, err := l.item(row)
		if err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, item); err != nil {
			return err
		}
	}
	if err := enc.WriteToken(jsontext.EndArray); err != nil {
		return err
	}
	return out.Flush()
}

// page picks the rows to send. The next page's token and a filter's failure both
// go before the body, so with either the rows are picked first.
func (l listing[Row]) page(c *call) (iter.Seq[*Row], error) {
	size := c.params.number("per_page")
	if size == 0 && c.params.Get("filter") == "" {
		return l.rows, c.params.err
	}
	var page []*Row
	err := l.filter(c, func(row *Row) bool {
		if size > 0 && uint64(len(page)) == size {
			c.w.Header().Set("X-Nomad-Nexttoken", l.token(row))
			return false
		}
		page = append(page, row)
		return true
	})
	return slices.Values(page), err
}

// filter yields the rows that pass ?filter.
func (l listing[Row]) filter(c *call, yield func(*Row) bool) error {
	if c.params.err != nil {
		return c.params.err
	}
	expression := c.params.Get("filter")
	if expression == "" {
		l.rows(yield)
		return nil
	}
	filter, err := newFilter(expression)
	if err != nil {
		return err
	}
	if l.whole == nil {
		l.whole = l.item
	}
	for row := range l.rows {
		if err := c.pace(); err != nil {
			return err
		}
		whole, err := l.whole(row)
		if err != nil {
			return err
		}
		if passes, err := filter.passes(whole); err != nil {
			return refusal.Invalid.Errorf("failed to evaluate filter expression: %w", err)
		} else if passes && !yield(row) {
			break
		}
	}
	return nil
}

// shown adapts a renderer that cannot fail.
func shown[Row, Out any](render func(*Row) Out) func(*Row) (any, error) {
	return func(row *Row) (any, error) { return render(row), nil }
}
