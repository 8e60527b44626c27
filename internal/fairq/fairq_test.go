package fairq

import (
	"strings"
	"testing"

	"drover/internal/model"
	"drover/namespace"
)

// chain has a namespace for each letter, whose ID is that letter. W has weight 3.
func chain(letters string) (c namespace.Chain) {
	for _, letter := range letters {
		ns := &namespace.Namespace{ID: model.NamespaceID(letter)}
		if letter == 'W' {
			ns.Limits.Sharing.Scheduler.Weight = 3
		}
		c = append(c, ns)
	}
	return c
}

func fill(q *Queue[string], cost float64, n int, tenants ...string) {
	for _, tenant := range tenants {
		for range n {
			q.Push(chain(tenant), 0, cost, tenant)
		}
	}
}

func take(q *Queue[string], n int, path ...model.NamespaceID) string {
	var got []string
	for range n {
		if value, ok := q.PopWithin(path, func(id model.NamespaceID) bool { return id != 'X' }); ok {
			got = append(got, value)
		}
	}
	return strings.Join(got, " ")
}

func TestTurns(t *testing.T) {
	for want, history := range map[string]func(*Queue[string]) string{
		"ab z ac z ad z a z": func(q *Queue[string]) string { // more children earn no more
			fill(q, 1, 9, "ab", "ac", "ad", "a", "z")
			return take(q, 8)
		},
		"W a W W a W W W": func(q *Queue[string]) string {
			fill(q, 3, 9, "W", "a")
			return take(q, 8)
		},
		"a b b b b a": func(q *Queue[string]) string {
			fill(q, 4, 9, "a")
			fill(q, 1, 9, "b")
			return take(q, 6)
		},
		"b a b a": func(q *Queue[string]) string { // a newcomer goes next, and has saved nothing up
			fill(q, 1, 99, "a")
			take(q, 50)
			fill(q, 1, 9, "b")
			return take(q, 4)
		},
		"b b b a": func(q *Queue[string]) string {
			fill(q, 1, 9, "a", "b")
			take(q, 2)
			q.Charge([]model.NamespaceID{'a'}, 0, 3)
			return take(q, 4)
		},
		"ab ab|a z a z": func(q *Queue[string]) string {
			fill(q, 1, 2, "a", "ab", "Xc", "z")
			return take(q, 9, 'a', 'b') + "|" + take(q, 9)
		},
		"high low late": func(q *Queue[string]) string {
			for i, value := range []string{"low", "high", "late"} {
				q.Push(nil, i%2, 1, value)
			}
			return take(q, 3)
		},
	} {
		if got := history(new(Queue[string])); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
