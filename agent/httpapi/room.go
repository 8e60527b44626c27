package httpapi

import (
	"context"

	"drover/agent/bodies"
	"drover/internal/model"
)

const (
	// leastAnswer is the room that a large answer takes if it cannot tell what more it will show.
	leastAnswer = 4 << 20
	// mostUnforeseen is the largest answer that is sent with no room. Jobs, which may be larger, take theirs beforehand.
	mostUnforeseen = 2 << 20
)

// rooms keeps requests and answers apart, since a call that has room for its body may wait for room to answer.
type rooms struct {
	requests, answers bodies.Rooms[roomOwner]
}

// roomOwner is a top-level namespace or, for a call that is for none, its token.
type roomOwner struct {
	top   model.NamespaceID
	token model.ID
}

func (c *call) roomOwner() roomOwner {
	if c.tenant == nil {
		c.chooseTenant(c.params.namespace())
	}
	if c.tenant[0] == noTenant && c.caller.Token != nil {
		return roomOwner{token: c.caller.Token.Accessor}
	}
	return roomOwner{top: c.tenant[0].ID}
}

// WillHold implements view.Meter. Past a few bytes, the call waits for room, which it keeps until its answer has been taken.
func (c *call) WillHold(bytes int) (err error) {
	if bytes <= bodies.Small || c.leaveRoom != nil {
		return nil
	}
	ctx := c.ctx
	if c.w.status == 0 { // one that has begun could only be cut off, so it waits for as long as its reader does
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, bodies.Patience)
		defer cancel()
	}
	hadSlot := c.w.slot != nil
	c.w.releaseSlot()
	c.leaveRoom, err = c.rooms.answers.Enter(ctx, c.w, c.roomOwner(), int64(max(bytes, leastAnswer)))
	if err == nil && hadSlot {
		return c.takeSlot()
	}
	return err
}

// willSend refuses an answer that has turned out very large, if there is no room for it. Parsing a short file can make one.
func (c *call) willSend(bytes int) (err error) {
	if bytes > mostUnforeseen && c.leaveRoom == nil && c.applied == 0 && c.config.Server != nil {
		c.leaveRoom, err = c.rooms.answers.TryEnter(c.w, c.roomOwner(), int64(bytes))
	}
	return err
}

func (c *call) endAnswer() {
	if c.leaveRoom != nil {
		c.leaveRoom()
		c.leaveRoom = nil
	}
}
