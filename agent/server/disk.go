package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/state"
	"drover/internal/wire"
)

const maxDiskRequest = 1 << 10

// serveDisk relays the files that one of the node's allocations inherits. A failure
// that may pass ends the stream unanswered, and the node asks again.
func (c *nodeConn) serveDisk(stream net.Conn) {
	defer stream.Close()
	var request wire.DiskRequest
	if pack.ReadFrame(stream, &request, maxDiskRequest) != nil {
		return
	}
	previous, err := predecessor(c.State().Snapshot(), c.cert.ID, request.Alloc)
	if err != nil {
		refusal := http.Response{StatusCode: http.StatusNotFound, Close: true, Body: io.NopCloser(strings.NewReader(err.Error()))}
		_ = refusal.Write(stream) // the node has gone
		return
	}
	source, err := c.DialNode(previous.Node)
	if err != nil {
		return
	}
	defer source.Close()
	_ = stream.SetReadDeadline(time.Time{})
	go func() { // the node says no more, so a read ends only when it has given up
		_, _ = stream.Read(make([]byte, 1))
		now := time.Now()
		_, _ = source.SetDeadline(now), stream.SetDeadline(now)
	}()
	_, err = fmt.Fprintf(source, "GET /v1/client/allocation/%s/snapshot HTTP/1.1\r\nHost: node\r\nConnection: close\r\n\r\n", previous.ID)
	if err == nil {
		_, _ = io.Copy(stream, source) // the node sees that an answer was cut short
	}
}

// predecessor returns the allocation whose files a node may fetch for one of its own.
func predecessor(snap *state.Snapshot, node, heir model.ID) (*model.Allocation, error) {
	alloc := snap.Alloc(heir)
	if alloc == nil || alloc.Node != node || !alloc.Live() || !alloc.Group.Disk.Migrate {
		return nil, errors.New("this node has no such allocation that migrates its disk")
	}
	previous := snap.Alloc(alloc.Previous)
	switch {
	case previous == nil || previous.Job.JobKey != alloc.Job.JobKey:
		return nil, errors.New("the previous allocation has been garbage collected")
	case previous.Live():
		return nil, errors.New("the previous allocation is not being stopped")
	}
	if holder := snap.Node(previous.Node); holder == nil || holder.Status != model.NodeReady || holder.Simulated {
		return nil, errors.New("the node of the previous allocation is out of reach")
	}
	return previous, nil
}
