package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"time"

	"drover/acl"
	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/namespace"
)

// call is one request on its way through the API.
type call struct {
	*Handler
	w        *response
	r        *http.Request
	ctx      context.Context
	began    time.Time
	fromPeer bool

	route  *route
	name   string // what stood for the {name} or {id} of the route's path
	params params
	body   []byte

	// refresh sets these together.
	state  *state.Snapshot
	view   *view.View
	caller *acl.Caller
	now    model.Time

	tenant  namespace.Chain   // whose turns it takes at costly work
	applied uint64            // the index of its latest write
	rows    int               // of a list, so far
	paid    model.NamespaceID // whose budget of writes it has spent from

	leaveRoom func() // nil unless its answer has room

	// deposed is closed once this server may no longer lead. It is nil for a call that needs no leader.
	deposed <-chan struct{}
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, fromPeer bool) {
	c := &call{Handler: h, w: &response{ResponseWriter: w}, r: r, ctx: r.Context(), began: time.Now(), fromPeer: fromPeer}
	defer h.meters.record(c)
	defer c.endAnswer()
	defer c.recoverPanic()
	if !fromPeer {
		for name, value := range h.config.Headers {
			w.Header().Set(name, value)
		}
	}
	w.Header()["X-Content-Type-Options"] = noSniff
	if err := c.run(); err != nil {
		c.fail(err)
	}
}

func (c *call) recoverPanic() {
	cause := recover()
	if err, ok := cause.(error); ok && errors.Is(err, http.ErrAbortHandler) {
		panic(cause)
	}
	if cause != nil {
		c.config.Logger.Error("request panicked", "path", c.r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
		c.fail(errors.New("internal error: see the agent's log"))
	}
}

func (c *call) run() (err error) {
	if c.route, c.name, err = c.router.find(c.w, c.r); err != nil {
		return err
	}
	if c.params.Values, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return refusal.Invalid.Errorf("invalid query string: %w", err)
	}
	if c.route.place == namedNode && !c.fromPeer && c.params.Get("node_id") == "" {
		c.params.Set("node_id", c.localNode().String())
	}
	if c.config.Server == nil {
		return c.runOnClient()
	}
	stale := c.params.flag("stale")
	c.params.flag("pretty") // a bad value must be refused before anything is written
	local := c.route.place == anyServer || c.route.place == thisAgent || c.route.place == leaderUnlessStale && stale
	if err := c.authenticate(local); err != nil {
		return err
	}
	if c.route.aclsOnly && !c.config.ACL {
		return refusal.Invalid.Errorf("ACL support disabled")
	}
	if err := cmp.Or(c.params.err, c.checkRegion(c.params.Get("region"))); err != nil {
		return err
	}
	body := c.openBody()
	defer body.Close()
	if err := c.readBody(body); err != nil {
		return err
	}
	if local {
		return c.serveInTurn()
	}
	return c.viaLeader(c.serveAsLeader, c.forward)
}

func (c *call) serveAsLeader() error {
	if err := c.refresh(); err != nil {
		return err
	}
	return c.serveInTurn()
}

// runOnClient serves an agent that has no state, and so cannot judge a token.
// The metrics, which need less than agent:read, ask the servers for themselves.
func (c *call) runOnClient() error {
	if c.route.place != thisAgent {
		return c.retrying(func(time.Time) error { return c.relay(c.ctx, c.upstream, serversHost, c.r.Body) })
	}
	if c.route.need != acl.Public && c.route.instead == nil {
		if err := c.ask(c.ctx, serversHost, "/v1/agent/self", nil); err != nil {
			return err
		}
	}
	return c.route.serve(c)
}

func (c *call) checkRegion(asked string) error {
	if region := c.config.Server.Region(); asked != "" && asked != region && asked != "global" {
		return refusal.Invalid.Errorf("No path to region %.64q: this cluster is region %q, and Drover does not federate", asked, region)
	}
	return nil
}

// apply commits a command. The call then sees the state after it.
func (c *call) apply(tenant model.NamespaceID, command state.Command) (uint64, error) {
	if c.params.err != nil {
		return 0, c.params.err
	}
	c.w.releaseSlot()
	if err := c.spend(c.payers(tenant, command)); err != nil {
		return 0, err
	}
	index, err := c.config.Server.Apply(c.ctx, tenant, command)
	if err != nil {
		return 0, err
	}
	c.look()
	c.applied = index
	c.w.setIndex(index)
	return index, nil
}

func (c *call) look() {
	c.state = c.config.Server.State().Snapshot()
	c.view, c.now = view.Of(c.state, c), model.Now()
}

// id returns the ID in the path. A malformed one names no object of its kind.
func (c *call) id(kind string) (model.ID, error) { return parseID(kind, c.name) }

func parseID(kind, text string) (model.ID, error) {
	id, err := model.ParseID(text)
	if err != nil {
		return model.ID{}, fmt.Errorf("%w: %.64q is not a whole ID", notFound(kind), text)
	}
	return id, nil
}

func notFound(kind string) error { return refusal.NotFound.Errorf("%s not found", kind) }
