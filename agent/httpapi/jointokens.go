package httpapi

import (
	"cmp"
	"fmt"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/nodepool"
	"drover/tenancy"
)

const (
	defaultJoinTTL = time.Hour
	maxJoinTTL     = 365 * 24 * time.Hour
	maxJoinUses    = 1_000_000
)

func createJoinToken(c *call, in *rest.JoinTokenRequest) (*rest.JoinToken, error) {
	switch {
	case in.Pool == "":
		return nil, refusal.Invalid.Errorf("Pool is missing: name the node pool that the token admits to")
	case in.TTL < 0 || in.TTL > maxJoinTTL:
		return nil, refusal.Invalid.Errorf("TTL must be positive and at most %v, not %v", maxJoinTTL, in.TTL)
	case in.Uses < 0 || in.Uses > maxJoinUses:
		return nil, refusal.Invalid.Errorf("Uses must be between 1 and %d, not %d", maxJoinUses, in.Uses)
	}
	c.turns.rights.RLock()
	defer c.turns.rights.RUnlock()
	var token *nodepool.JoinToken
	var text string
	err := c.whileStale(func() error {
		pool, err := c.poolNamed(in.Pool)
		if err != nil {
			return err
		}
		want := nodepool.JoinToken{
			Pool: pool.ID, UsesLeft: cmp.Or(in.Uses, 1), Simulated: in.Simulated, Expires: c.now.Add(cmp.Or(in.TTL, defaultJoinTTL)),
		}
		act := c.request().Act("join-token.create", pool.Name, fmt.Sprint("uses: ", want.UsesLeft), nil)
		token, text, err = c.config.Server.CreateJoinToken(c.ctx, act, want)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.w.setIndex(token.CreateIndex)
	out := c.view.JoinToken(token)
	out.Token, out.Servers = text, c.config.Server.Cluster().Servers()
	return out, nil
}

func listJoinTokens(c *call, _ state.Table) (listing[nodepool.JoinToken], error) {
	l := listByID(c, c.state.JoinTokens, func(t *nodepool.JoinToken) model.ID { return t.ID })
	l.rows = where(l.rows, func(t *nodepool.JoinToken) bool { return c.mayOnPool(c.view.PoolName(t.Pool)) })
	l.item, l.whole = shown(c.view.JoinToken), shown(c.view.JoinToken)
	if c.params.Get("pool") == "" {
		return l, nil
	}
	pool, err := c.poolNamed(c.params.Get("pool"))
	l.rows = where(l.rows, func(t *nodepool.JoinToken) bool { return inPool(pool, t.Pool) })
	return l, err
}

func revokeJoinToken(c *call) (nothing, error) {
	id, err := c.id("join token")
	if err != nil {
		return nothing{}, err
	}
	return change(c, func(r tenancy.Request) (*state.RevokeJoinToken, error) {
		token := r.State.JoinToken(id)
		if token == nil || !c.mayOnPool(c.view.PoolName(token.Pool)) {
			return nil, notFound("join token")
		}
		return &state.RevokeJoinToken{Act: r.Act("join-token.revoke", c.view.PoolName(token.Pool), id.String(), nil), ID: id}, nil
	})
}
