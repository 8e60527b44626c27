package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/hashicorp/nomad/api"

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

func showAutopilot(c *call) error {
	health, err := c.config.Server.Cluster().Health()
	if err != nil {
		return err
	}
	out := api.OperatorHealthReply{Healthy: health.Healthy, FailureTolerance: health.FailureTolerance}
	for _, s := range health.Servers {
		out.Servers = append(out.Servers, api.ServerHealth{
			ID: s.ID, Name: s.Name, Address: s.Address, SerfStatus: string(s.Status), Version: s.Version,
			Leader: s.Leader, Voter: s.Voter, Healthy: s.Healthy, StableSince: s.StableSince,
			LastContact: s.LastContact, LastTerm: s.LastTerm, LastIndex: s.LastIndex,
		})
		if s.Leader {
			out.Leader = s.ID
		}
		if s.Voter {
			out.Voters = append(out.Voters, s.ID)
		}
	}
	if !out.Healthy {
		return c.replyWith(http.StatusTooManyRequests, out) // Nomad's status for it, which health checks expect
	}
	return c.reply(out)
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
	_, err = io.Copy(impatient{c.w}, file)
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
