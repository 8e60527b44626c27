package httpapi

import (
	"drover/agent/bodies"
	"drover/internal/model"
)

const (
	// leastAnswer is the room that a large answer takes if it cannot tell what more it will show.
	leastAnswer = 4 << 20
	// mostUnforeseen is above any stored object, so that a reader of one is never refused without a wait.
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

// answerRoom is a call's part in rooms.answers.
type answerRoom struct {
	shown int    // bytes of jobs' sources
	leave func() // nil while it has none
}

func (a *answerRoom) close() {
	if a.leave != nil {
		a.leave()
	}
	*a = answerRoom{}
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

// WillDecode implements view.Meter. Jobs' sources are what can make an answer large, so past a
// few of their bytes the call waits for room, which it keeps until its answer has been taken.
func (c *call) WillDecode(bytes int) (err error) {
	if c.answer.shown += bytes; c.answer.shown <= bodies.Small || c.answer.leave != nil {
		return nil
	}
	hadSlot := c.w.slot != nil
	c.w.releaseSlot()
	c.answer.leave, err = c.rooms.answers.Enter(c.w, c.r, c.roomOwner(), int64(max(bytes, leastAnswer)))
	if err == nil && hadSlot {
		return c.takeSlot()
	}
	return err
}

// willSend refuses an answer that has turned out very large, if there is no room for it. Parsing a short file can make one.
func (c *call) willSend(bytes int) (err error) {
	if bytes > mostUnforeseen && c.answer.leave == nil && c.applied == 0 && c.config.Server != nil {
		c.answer.leave, err = c.rooms.answers.TryEnter(c.w, c.roomOwner(), int64(bytes))
	}
	return err
}
