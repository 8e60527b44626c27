package server

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
	"drover/namespace"
)

// play runs a script against a window, and returns the names of the writes in the order that they were sent.
// "a1" is a write of tenant a, and "-a1" its commit. "|" is copied, to show what had been sent by then,
// and "?" only if the window is streaming.
// A name's first letter is its kind: a, b and c are small, A is a large plan, F a large file, r and R are reports.
func play(t *testing.T, script string) string {
	kinds := map[byte]struct {
		tenant        model.NamespaceID
		bytes, allocs int
	}{
		'a': {1, 1 << 10, 4}, 'b': {2, 1 << 10, 4}, 'c': {3, 1 << 10, 4},
		'A': {1, 1 << 10, windowAllocs}, 'F': {1, windowBytes, 4}, 'r': {0, 1 << 10, 8}, 'R': {0, 100 << 10, 1000},
	}
	var sent []string
	names, writes, now := map[*write]string{}, map[string]*write{}, time.Now()
	win := newWindow(func(w *write) { sent = append(sent, names[w]) })
	for step := range strings.FieldsSeq(script) {
		if name, commits := strings.CutPrefix(step, "-"); commits {
			if !slices.Contains(sent, name) {
				t.Fatalf("%s was not sent, only %q", name, sent)
			}
			win.leave(writes[name], now)
		} else if kind, found := kinds[step[0]]; found {
			w := &write{entry: make([]byte, kind.bytes), allocs: kind.allocs, urgent: kind.tenant == 0, since: now}
			names[w], writes[step] = step, w
			var tenant namespace.Chain
			if kind.tenant != 0 {
				tenant = namespace.Chain{{ID: kind.tenant}}
			}
			win.enter(tenant, w)
		} else if step != "?" || win.streaming(now) {
			sent = append(sent, step)
		}
	}
	return strings.Join(sent, " ")
}

func TestWhenWritesEnterRaft(t *testing.T) {
	for _, c := range []struct{ name, script, want string }{
		{"at once when idle", "a1 | -a1 r1 |", "a1 | r1 |"},
		{"together after the commit", "a1 a2 a3 | -a1 | a4 -a2 | -a3", "a1 | a2 a3 | | a4"},
		{"a small report joins the batch", "a1 r1 a2 | -a1", "a1 | r1 a2"},
		{"a lone tenant joins a report's successor", "r1 a1 a2 | -r1", "r1 | a1 a2"},
		{"a large write waits for no batch", "a1 A1 |", "a1 A1 |"},
		{"a large report passes plans", "A1 A2 R1 | -A1 -R1", "A1 R1 | A2"},
		{"a small report passes plans", "A1 A2 r1 |", "A1 r1 |"},
		{"a report passes large files", "F1 F2 r1 |", "F1 r1 |"},
		{"another tenant passes small writes", "a1 a2 b1 |", "a1 b1 |"},
		{"another tenant passes plans, once", "A1 A2 b1 b2 c1 |", "A1 b1 c1 |"},
		{"what has passed holds up no batch", "a1 a2 b1 -a1 |", "a1 b1 a2 |"},
		{"several light writes are a stream", "a1 a2 a3 ?", "a1 ?"},
		{"a job and a report are none", "a1 r1 ?", "a1"},
		{"nor are large plans", "a1 a2 A1 ?", "a1 a2 A1"},
		{"nor are two tenants' writes", "a1 a2 a3 b1 ?", "a1 b1"},
		{"tenants take turns", "a1 a2 a3 a4 b1 b2 b3 | -a1", "a1 b1 | a2 b2 a3 b3 a4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := play(t, c.script); got != c.want {
				t.Errorf("%q sent %q, want %q", c.script, got, c.want)
			}
		})
	}
}

// With no timer to come back for it, a write that waits while Raft is idle would wait for ever.
// And past windowEntries, send would block under the committer's lock.
func TestAWindowSendsEveryWriteOnceAndNeverOverfills(t *testing.T) {
	entry := make([]byte, 2*windowBytes)
	for seed := range uint64(200) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Now()
		var inRaft []*write
		unanswered := map[*write]bool{}
		win := newWindow(func(w *write) { inRaft = append(inRaft, w) })
		tenants, eagerness, scale := 1<<random.IntN(10), random.Float64(), random.IntN(13)
		for step := 0; step < 1000 || len(inRaft) > 0; step++ {
			now = now.Add(time.Duration(random.IntN(1 << (seed % 32))))
			if step < 1000 && (len(inRaft) == 0 || random.Float64() < eagerness) {
				w := &write{entry: entry[:512<<random.IntN(scale+1)], allocs: 1 << random.IntN(scale+1), urgent: random.IntN(10) == 0, since: now}
				unanswered[w] = true
				var tenant namespace.Chain
				if !w.urgent {
					tenant = namespace.Chain{{ID: model.NamespaceID(1 + random.IntN(tenants))}}
				}
				win.enter(tenant, w)
			} else {
				w := inRaft[0]
				if inRaft = inRaft[1:]; !unanswered[w] {
					t.Fatalf("seed %d: a write was sent twice", seed)
				}
				delete(unanswered, w)
				win.leave(w, now)
			}
			if len(inRaft) > windowEntries || len(inRaft) == 0 && len(unanswered) > 0 {
				t.Fatalf("seed %d, step %d: Raft has %d of %d writes", seed, step, len(inRaft), len(unanswered))
			}
		}
		if left := win.entries + win.bytes + win.allocs + win.batched + win.waitingAllocs + len(win.underWay); left != 0 {
			t.Errorf("seed %d: the idle window counts %+v", seed, win)
		}
	}
}
