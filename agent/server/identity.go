package server

import (
	"net"
	"slices"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/refusal"
	"drover/internal/wire"
)

// maxSignRequest has room for the longest names of a task and an identity.
const maxSignRequest = 16 << 10

// serveSign answers a node that asks for a task's identity. If the failure may
// pass, it closes the stream with no answer, and the node asks again.
func (c *nodeConn) serveSign(stream net.Conn) {
	defer stream.Close()
	var request wire.SignRequest
	if pack.ReadFrame(stream, &request, maxSignRequest) != nil {
		return
	}
	response, err := c.sign(request)
	if refusal.KindOf(err) == refusal.Denied {
		response.Refusal = err.Error()
	} else if err != nil {
		c.log.Warn("cannot sign an identity", "alloc", request.Alloc, "error", err)
		return
	}
	_ = pack.WriteFrame(stream, &response) // the node asks again
}

func (c *nodeConn) sign(request wire.SignRequest) (response wire.SignResponse, err error) {
	snap, err := c.WithKey(c.ctx)
	if err != nil {
		return response, err
	}
	a := snap.Alloc(request.Alloc)
	if a == nil || a.Node != c.cert.ID || a.Status.Terminal() {
		return response, refusal.Denied.Errorf("this node does not run that allocation")
	}
	task := a.Group.Task(request.Task)
	if task == nil {
		return response, refusal.Denied.Errorf("the allocation has no task %.128q", request.Task)
	}
	var spec model.Identity
	if i := slices.IndexFunc(task.Identities, func(id model.Identity) bool { return id.Name == request.Name }); i >= 0 {
		spec = task.Identities[i]
	} else if request.Name != "" {
		return response, refusal.Denied.Errorf("task %q has no identity %.128q", task.Name, request.Name)
	}
	response.JWT, response.Expires, err = c.Keyring().Sign(snap, a, task.Name, spec, model.Now())
	return response, err
}
