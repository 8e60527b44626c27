package httpapi

import (
	"context"
	"errors"
	"io"

	"github.com/hashicorp/nomad/api"

	"drover/agent/bodies"
	"drover/internal/refusal"
	"drover/internal/state"
)

func showRaft(c *call) (*api.RaftConfiguration, error) {
	out := new(api.RaftConfiguration)
	for _, p := range c.config.Server.Cluster().Peers() {
		out.Servers = append(out.Servers, &api.RaftServer{
			ID: p.ID, Node: p.Name, Address: p.Address, Leader: p.Leader, Voter: p.Voter, RaftProtocol: "3",
		})
	}
	return out, nil
}

// onPeer acts on the server that ?id or ?address names.
func (c *call) onPeer(act func(idOrAddress string) error) (nothing, error) {
	id, address := c.params.Get("id"), c.params.Get("address")
	if (id == "") == (address == "") {
		return nothing{}, refusal.Invalid.Errorf("name the server with either id or address")
	}
	return nothing{}, act(id + address)
}

func removePeer(c *call) (nothing, error) { return c.onPeer(c.config.Server.Cluster().RemovePeer) }

func transferLeadership(c *call) (nothing, error) {
	return c.onPeer(c.config.Server.Cluster().TransferLeadership)
}

// audit records something that is no command.
func (c *call) audit(act state.Act) error {
	act.AuthorisedAt = 0
	_, err := c.apply(0, &state.PutACL{Act: act})
	return err
}

// saveSnapshot leaves no record with ?stale, which is for a cluster that cannot write.
func saveSnapshot(c *call) error {
	if c.deposed != nil {
		if err := c.audit(c.request().Act("snapshot.save", "", "", nil)); err != nil {
			return err
		}
	}
	file, digest, index, err := c.config.Server.Cluster().SaveSnapshot()
	if err != nil {
		return err
	}
	defer file.Close()
	c.setQueryMeta(index)
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Digest", digest)
	_, err = io.Copy(bodies.Impatient(c.w), file)
	return err
}

func restoreSnapshot(c *call) (nothing, error) {
	act := c.request().Act("snapshot.restore", "", "", nil)
	if err := c.config.Server.RestoreSnapshot(c.r.Body); err != nil {
		return nothing{}, c.spentIfRaw(err)
	}
	// The record comes after, since a restore replaces the audit trail too.
	if err := c.viaLeader(func() error { return c.audit(act) }, func(context.Context, string) error { return errors.New("another server leads now") }); err != nil {
		c.config.Logger.Warn("a snapshot was restored, but the audit trail does not say so", "accessor", act.Record.Actor, "error", err)
	}
	return nothing{}, nil
}

func collectGarbage(c *call) (nothing, error) {
	return nothing{}, c.config.Server.CollectGarbage(c.ctx)
}

// reconcileSummaries has nothing to mend, since a summary is written in the same entry as its cause.
func reconcileSummaries(*call) (nothing, error) { return nothing{}, nil }
