package fairq

import (
	"strings"
	"testing"
)

func TestTenantsTakeTurnsAndPriorityOrdersOnlyTheirOwn(t *testing.T) {
	var q Queue[string]
	q.Push(1, 50, "a1")
	q.Push(1, 50, "a2")
	q.Push(1, 90, "a-urgent")
	q.Push(1, 50, "a3")
	q.Push(2, 1, "b1")
	q.Push(2, 1, "b2")

	var order []string
	for value, ok := q.Pop(); ok; value, ok = q.Pop() {
		order = append(order, value)
	}
	if got, want := strings.Join(order, " "), "a-urgent b1 a1 b2 a2 a3"; got != want || q.Len() != 0 {
		t.Errorf("popped %q leaving %d, want %q", got, q.Len(), want)
	}
}
