package nodeapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"drover/client/runner"
	"drover/drivers"
	"drover/internal/refusal"
	"drover/internal/wire/socket"
)

const (
	execHeartbeat = 10 * time.Second
	maxExecChunk  = 32 << 10
)

// execMessage goes either way. An empty one is a heartbeat.
type execMessage struct {
	Stdin *execChunk    `json:"stdin,omitempty"`
	Size  *drivers.Size `json:"tty_size,omitempty"`

	Stdout *execChunk  `json:"stdout,omitempty"`
	Stderr *execChunk  `json:"stderr,omitempty"`
	Exited bool        `json:"exited,omitempty"`
	Result *execResult `json:"result,omitempty"`
}

type execChunk struct {
	Data  []byte `json:"data,omitempty"`
	Close bool   `json:"close,omitempty"`
}

type execResult struct {
	Code int `json:"exit_code"`
}

// exec runs a command in a task for as long as a WebSocket stays open.
func exec(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
	query := r.URL.Query()
	conn, err := socket.Accept(w, r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	s := &execSession{conn: conn}
	stdin, feed := io.Pipe()
	sizes, hungUp := make(chan drivers.Size, 1), make(chan struct{})
	go func() {
		defer close(hungUp)
		err := s.receive(feed, sizes)
		cancel(err)
		feed.CloseWithError(err)
	}()
	go s.beat(ctx, cancel)

	exit, err := alloc.Exec(ctx, query.Get("task"), drivers.Exec{
		Command: query["arg"], TTY: query.Has("tty"), Stdin: stdin, Resize: sizes,
		Stdout: execOutput(func(c *execChunk) error { return s.send(execMessage{Stdout: c}) }),
		Stderr: execOutput(func(c *execChunk) error { return s.send(execMessage{Stderr: c}) }),
	})
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil && exit.Err != nil:
		err = exit.Err
	case err == nil:
		err = s.send(execMessage{Exited: true, Result: &execResult{exit.Code}})
	}
	cancel(nil)
	stdin.Close()
	socket.Close(conn, err, hungUp)
	return nil
}

type execSession struct {
	conn    *websocket.Conn
	sending sync.Mutex
}

func (s *execSession) send(m execMessage) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.conn.WriteJSON(m)
}

// receive passes on the caller's input until they hang up.
func (s *execSession) receive(stdin io.WriteCloser, sizes chan drivers.Size) error {
	for {
		_, text, err := s.conn.ReadMessage()
		if err != nil {
			return err
		}
		var m execMessage
		if err := json.Unmarshal(text, &m); err != nil {
			return refusal.Invalid.Errorf("invalid message: %w", err)
		}
		if m.Stdin != nil && len(m.Stdin.Data) > 0 {
			_, _ = stdin.Write(m.Stdin.Data) // a command need not read its input
		}
		if m.Stdin != nil && m.Stdin.Close {
			stdin.Close()
		}
		if m.Size != nil {
			select {
			case <-sizes: // only the latest counts
			default:
			}
			sizes <- *m.Size
		}
	}
}

// beat keeps proxies from closing a quiet session, and notices a caller who has
// gone while their input still waits to be read.
func (s *execSession) beat(ctx context.Context, gone context.CancelCauseFunc) {
	for ticks := time.Tick(execHeartbeat); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if err := s.send(execMessage{}); err != nil {
				gone(err)
			}
		}
	}
}

// execOutput sends what is written to it.
type execOutput func(*execChunk) error

func (send execOutput) Write(p []byte) (n int, err error) {
	for n < len(p) {
		chunk := p[n:min(len(p), n+maxExecChunk)]
		if err := send(&execChunk{Data: chunk}); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}
