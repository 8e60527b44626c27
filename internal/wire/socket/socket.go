// Package socket opens and closes the WebSockets of exec sessions, alike on servers and nodes.
package socket

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"drover/internal/refusal"
)

const (
	// MaxMessage bounds what either side sends at once.
	MaxMessage = 1 << 20
	// maxReason is the room in a close frame.
	maxReason = 123
	linger    = 5 * time.Second
)

// Accept answers a request for a WebSocket, unless it comes from a page of
// another origin. If it returns an error, it has written nothing.
func Accept(w http.ResponseWriter, r *http.Request) (*websocket.Conn, error) {
	kind := refusal.Invalid
	upgrader := websocket.Upgrader{Error: func(_ http.ResponseWriter, _ *http.Request, status int, _ error) {
		if status == http.StatusForbidden {
			kind = refusal.Denied
		}
	}}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil, kind.Errorf("%w", err)
	}
	conn.SetReadLimit(MaxMessage)
	return conn, nil
}

// Close tells the peer of cause, which may be nil, and hangs up once the reading of
// conn has ended, which closes read. To hang up with input unread could lose the last output.
func Close(conn *websocket.Conn, cause error, read <-chan struct{}) {
	code, reason := websocket.CloseNormalClosure, ""
	if passed, ok := errors.AsType[*websocket.CloseError](cause); ok {
		code, reason = passed.Code, passed.Text
	} else if refusal.KindOf(cause) != refusal.None {
		code, reason = websocket.ClosePolicyViolation, cause.Error()
	} else if cause != nil {
		code, reason = websocket.CloseInternalServerErr, cause.Error()
	}
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
	deadline := time.Now().Add(linger)
	if conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason), deadline) == nil {
		select {
		case <-read:
		case <-time.After(time.Until(deadline)):
		}
	}
	Drop(conn)
}

// Drop hangs up, and ends any read or write under way, which closing a multiplexed stream does not.
func Drop(conn *websocket.Conn) {
	_ = conn.NetConn().SetDeadline(time.Now())
	conn.Close()
}
