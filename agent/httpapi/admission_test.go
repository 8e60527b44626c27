package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/namespace"
)

func chainOf(path ...model.NamespaceID) (chain namespace.Chain) {
	for i, id := range path {
		chain = append(chain, &namespace.Namespace{ID: id, Path: path[:i+1]})
	}
	return chain
}

func TestAFloodOfRequestsLeavesSlotsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		served := make(chan model.NamespaceID, 100)
		ask := func(path ...model.NamespaceID) {
			go func() {
				turn := s.take(chainOf(path...))
				served <- path[len(path)-1]
				time.Sleep(time.Millisecond)
				turn.release()
			}()
			synctest.Wait()
		}
		for child := range model.NamespaceID(20) {
			ask(1, 2, 100+child)
		}
		ask(1, 3)
		ask(4)
		if len(served) != 2 || <-served != 100 || <-served != 4 {
			t.Error("want one slot for the flood, and one at once for another tenant")
		}
		time.Sleep(time.Second)
		if next := []model.NamespaceID{<-served, <-served}; !slices.Contains(next, 3) {
			t.Errorf("%v went before the flood's sibling", next)
		}
		synctest.Wait()
		if s.free != 3 || len(s.held) > 0 {
			t.Errorf("%d slots are free at the end, and %v held", s.free, s.held)
		}
	})
}

func TestEveryBudgetOfAChainIsSpentOrNone(t *testing.T) {
	var b budgets
	left, right := chainOf(1, 2), chainOf(1, 3)
	right[0] = left[0]
	left[0].Limits.Sharing.Scheduler.WritesPerSecond, left[1].Limits.Sharing.Scheduler.WritesPerSecond = 3, 1
	now := time.Now()
	for i, step := range []struct {
		after time.Duration
		chain namespace.Chain
		empty *namespace.Namespace
	}{
		{0, left, nil}, {0, left, left[1]}, {0, left, left[1]},
		{0, right, nil}, {0, right, nil}, {0, right, left[0]},
		{time.Second / 2, right, nil}, {0, right, left[0]},
		{time.Hour, left, nil}, {0, left, left[1]},
	} {
		now = now.Add(step.after)
		if got := b.spend(step.chain, now); got != step.empty {
			t.Fatalf("write %d found %v empty, want %v", i, got, step.empty)
		}
	}
}

func TestWritesPerSecond(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "eng/ml", "ops")
	limit := func(n int) {
		root.ok("PUT /v1/namespace", fmt.Sprintf(`{"Name": "eng", "Scheduler": {"WritesPerSecond": %d}}`, n))
	}
	register := func(as *agent, ns string) answer {
		j := job("web", 1)
		j.Namespace = &ns
		return as.call("PUT /v1/jobs", api.JobRegisterRequest{Job: j})
	}
	root.ok("PUT /v1/acl/policy/ops", api.ACLPolicy{Name: "ops", Rules: `namespace "ops" { policy = "write" }`})
	stranger := *root
	stranger.token = parse[api.ACLToken](root.ok("PUT /v1/acl/token", api.ACLToken{Type: "client", Policies: []string{"ops"}})).SecretID
	limit(1)
	register(&stranger, "eng/ml").want(http.StatusForbidden, "")
	register(root, "eng/ml").want(http.StatusOK, "")

	// exhaust writes until the budget is empty, which on a slow machine may take more than one write.
	exhaust := func(write func() answer) {
		t.Helper()
		refused := write()
		for tries := 0; refused.status == http.StatusOK && tries < 100; tries++ {
			refused = write()
		}
		if after := refused.want(http.StatusTooManyRequests, `namespace "eng"`).header.Get("Retry-After"); after != "1" {
			t.Errorf("Retry-After is %q", after)
		}
	}
	exhaust(func() answer { return register(root, "eng/ml") })
	exhaust(func() answer { return root.call("PUT /v1/var/x?namespace=eng", `{"Items": {"a": "b"}}`) })
	register(&stranger, "ops").want(http.StatusOK, "")
	root.ok("DELETE /v1/job/web?namespace=eng/ml", nil)
	limit(0)
	register(root, "eng/ml").want(http.StatusOK, "")
}
