package server

import (
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
	"drover/namespace"
)

// gatherFor is the longest that a node's news waits for more.
const gatherFor = 20 * time.Millisecond

// notice says that a session has changes of a namespace's to send.
type notice struct {
	to   *session
	from model.NamespaceID
}

// outbox gathers the notices of a run of light commits. Packing sends one small job after another to
// the same node, and a message with its report costs more than a job does.
type outbox struct {
	mu      sync.Mutex
	notices []notice
	snap    *state.Snapshot // for their namespaces
	timer   *time.Timer     // nil unless some are being kept
}

// post takes a commit's notices. It sends all that it has, unless more are on their way.
func (o *outbox) post(snap *state.Snapshot, notices []notice, more bool) {
	o.mu.Lock()
	o.snap, o.notices = snap, append(o.notices, notices...)
	if more && o.timer == nil && len(o.notices) > 0 {
		o.timer = time.AfterFunc(gatherFor, o.send)
	}
	o.mu.Unlock()
	if !more {
		o.send()
	}
}

func (o *outbox) send() {
	o.mu.Lock()
	defer o.mu.Unlock()
	var tenant namespace.Chain
	for i, n := range o.notices {
		if i == 0 || n.from != o.notices[i-1].from {
			tenant = o.snap.Chain(o.snap.Namespace(n.from))
		}
		n.to.flush(tenant)
	}
	if o.timer != nil {
		o.timer.Stop()
	}
	o.notices, o.snap, o.timer = nil, nil, nil
}
