package httpapi

import (
	"cmp"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/nodepool"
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
	pool, err := c.poolNamed(in.Pool)
	if err != nil {
		return nil, err
	}
	token, text, err := c.config.Server.CreateJoinToken(c.ctx, state.Act{}, nodepool.JoinToken{
		Pool: pool.ID, UsesLeft: cmp.Or(in.Uses, 1), Simulated: in.Simulated, Expires: model.Now().Add(cmp.Or(in.TTL, defaultJoinTTL)),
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
	return c.write(&state.RevokeJoinToken{ID: id})
}
