package httpapi

import (
	"bufio"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-bexpr"

	"drover/internal/model"
	"drover/internal/refusal"
)

const (
	maxFilterBytes = 4 << 10
	maxFilterSteps = 1 << 20 // of its parser, which backtracks exponentially on nested brackets
)

// listing describes a list. Rows stay pointers into the state until the moment they are written.
type listing[Row any] struct {
	// rows are those that the caller may see and asked for, from ?next_token on.
	rows iter.Seq[*Row]
	// token is the ?next_token that starts a page at a row.
	token func(*Row) string
	// item is what the list shows of a row, and whole what ?filter is tried on.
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
	out := bufio.NewWriterSize(impatient{c.w}, 16<<10)
	enc := jsontext.NewEncoder(out, c.encoding())
	if err := enc.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for row := range rows {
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
	if len(expression) > maxFilterBytes {
		return refusal.Invalid.Errorf("the filter is longer than %d bytes", maxFilterBytes)
	}
	filter, err := bexpr.CreateEvaluator(expression, bexpr.WithMaxExpressions(maxFilterSteps))
	if err != nil {
		return refusal.Invalid.Errorf("failed to read filter expression: %w", err)
	}
	for row := range l.rows {
		if c.ctx.Err() != nil {
			return c.abandoned()
		}
		whole, err := l.whole(row)
		if err != nil {
			return err
		}
		if passes, err := evaluate(filter, whole); err != nil {
			return refusal.Invalid.Errorf("failed to evaluate filter expression: %w", err)
		} else if passes && !yield(row) {
			break
		}
	}
	return nil
}

// evaluate guards against bexpr, which panics when an operator meets the wrong kind of field.
func evaluate(filter *bexpr.Evaluator, object any) (passes bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("an operator does not suit its field: %v", cause)
		}
	}()
	return filter.Evaluate(object)
}

// shown adapts a renderer that cannot fail.
func shown[Row, Out any](render func(*Row) Out) func(*Row) (any, error) {
	return func(row *Row) (any, error) { return render(row), nil }
}

func where[T any](all iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		all(func(item T) bool { return !keep(item) || yield(item) })
	}
}

func while[T any](all iter.Seq[T], goOn func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		all(func(item T) bool { return goOn(item) && yield(item) })
	}
}

// each yields the members of each group in turn.
func each[G, T any](groups iter.Seq[G], members func(G) iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for group := range groups {
			for item := range members(group) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// byName yields the rows of an index by name that start with prefix, from token on.
// An exact match sorts first.
func byName[Row any](from func(string) iter.Seq[*Row], name func(*Row) string, prefix, token string) iter.Seq[*Row] {
	return while(from(max(prefix, token)), func(row *Row) bool { return strings.HasPrefix(name(row), prefix) })
}

// byID is byName for an index by ID. What is no prefix of an ID matches nothing.
func byID[Row any](from func(model.ID) iter.Seq[*Row], id func(*Row) model.ID, prefix string, token model.ID) iter.Seq[*Row] {
	if prefix == "" {
		return from(token)
	}
	first, last, ok := idRange(prefix)
	if !ok {
		return func(func(*Row) bool) {}
	}
	if first.Less(token) {
		first = token
	}
	return while(from(first), func(row *Row) bool { return !last.Less(id(row)) })
}

func idRange(prefix string) (first, last model.ID, ok bool) {
	const digits = 2 * len(model.ID{})
	prefix = strings.ReplaceAll(prefix, "-", "")
	if prefix == "" || len(prefix) > digits {
		return first, last, false
	}
	first, err := model.ParseID(prefix + strings.Repeat("0", digits-len(prefix)))
	last, _ = model.ParseID(prefix + strings.Repeat("f", digits-len(prefix)))
	return first, last, err == nil
}

const wantToken = "the X-Nomad-NextToken of the previous page"

// idToken reads the ID at the end of a ?next_token.
func (p *params) idToken(text string) model.ID {
	if p.Get("next_token") == "" {
		return model.ID{}
	}
	id, err := model.ParseID(text)
	if err != nil {
		p.refuse("next_token", wantToken)
	}
	return id
}

// indexToken reads the INDEX.ID at the end of a ?next_token.
func (p *params) indexToken(text string) (index uint64, id model.ID) {
	if p.Get("next_token") == "" {
		return 0, id
	}
	if _, err := fmt.Sscanf(text, "%d.%s", &index, &text); err != nil {
		p.refuse("next_token", wantToken)
	}
	return index, p.idToken(text)
}

// listByID lists an index by ID, honouring ?prefix and ?next_token.
func listByID[Row any](c *call, from func(model.ID) iter.Seq[*Row], id func(*Row) model.ID) listing[Row] {
	return listing[Row]{
		rows:  byID(from, id, c.params.Get("prefix"), c.params.idToken(c.params.Get("next_token"))),
		token: func(row *Row) string { return id(row).String() },
	}
}

// listMembers is listByID for rows that are in order of ID, but have no index to seek in.
func listMembers[Row any](c *call, rows iter.Seq[*Row], id func(*Row) model.ID) listing[Row] {
	return listByID(c, func(from model.ID) iter.Seq[*Row] {
		return where(rows, func(row *Row) bool { return !id(row).Less(from) })
	}, id)
}

// listByName lists an index by name, honouring ?prefix and ?next_token.
func listByName[Row any](c *call, from func(string) iter.Seq[*Row], name func(*Row) string) listing[Row] {
	return listing[Row]{rows: byName(from, name, c.params.Get("prefix"), c.params.Get("next_token")), token: name}
}
