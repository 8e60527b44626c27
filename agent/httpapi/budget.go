package httpapi

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/state"
	"drover/internal/wire/httperr"
	"drover/namespace"
)

// budgets enforces writes_per_second. A budget saves up at most one second's writes.
type budgets struct {
	mu      sync.Mutex
	buckets map[model.NamespaceID]*rate.Limiter
	sweptAt time.Time
}

func writesPerSecond(ns *namespace.Namespace) int { return ns.Limits.Sharing.Scheduler.WritesPerSecond }

// spend takes one write from every budget of a chain. If one is empty it takes none, and returns that one's namespace.
func (b *budgets) spend(chain namespace.Chain, now time.Time) (empty *namespace.Namespace) {
	if !slices.ContainsFunc(chain, func(ns *namespace.Namespace) bool { return writesPerSecond(ns) > 0 }) {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep(now)
	buckets := make([]*rate.Limiter, 0, namespace.MaxDepth)
	for _, ns := range chain {
		limit := writesPerSecond(ns)
		if limit == 0 {
			continue
		}
		bucket := b.buckets[ns.ID]
		if bucket == nil || bucket.Burst() != limit {
			bucket = rate.NewLimiter(rate.Limit(limit), limit)
			b.buckets[ns.ID] = bucket
		}
		if bucket.TokensAt(now) < 1 {
			return ns
		}
		buckets = append(buckets, bucket)
	}
	for _, bucket := range buckets {
		bucket.AllowN(now, 1)
	}
	return nil
}

// sweep forgets full buckets, and so those of namespaces that are gone.
func (b *budgets) sweep(now time.Time) {
	if b.buckets == nil {
		b.buckets = map[model.NamespaceID]*rate.Limiter{}
	}
	if now.Sub(b.sweptAt) > time.Minute {
		b.sweptAt = now
		maps.DeleteFunc(b.buckets, func(_ model.NamespaceID, bucket *rate.Limiter) bool {
			return bucket.TokensAt(now) >= float64(bucket.Burst())
		})
	}
}

// spend pays for the call's write, which must be authorised already. One that is tried again pays once.
func (c *call) spend(chain namespace.Chain) error {
	if len(chain) == 0 || c.paid == chain.Last().ID {
		return nil
	}
	if ns := c.budgets.spend(chain, time.Now()); ns != nil {
		c.w.Header().Set("Retry-After", "1") // the lowest rate gives a write in that time
		return httperr.Errorf(http.StatusTooManyRequests, "too many writes: namespace %q and all below it share a limit of %d a second (writes_per_second); "+
			"nothing was written, so try again in a second", ns.Name, writesPerSecond(ns))
	}
	c.paid = chain.Last().ID
	return nil
}

// payers returns the namespaces whose budgets a command spends.
func (c *call) payers(tenant model.NamespaceID, command state.Command) namespace.Chain {
	chain := c.state.Chain(c.state.Namespace(tenant))
	switch command.(type) {
	case *state.StopJob, *state.StopAlloc, *state.FailDeployment, *state.ReleaseLock, *state.DeleteACL, *state.RevokeJoinToken:
		return nil
	case state.Administrative:
		// A flood must not lock out those who set its limit.
		if c.caller.Can(acl.ManageAllNamespaces) {
			return nil
		}
		if i := slices.IndexFunc(chain, func(ns *namespace.Namespace) bool { return c.caller.CanIn(ns.ID, acl.ManageNamespaces) }); i >= 0 {
			return chain[:i+1]
		}
	}
	return chain
}
