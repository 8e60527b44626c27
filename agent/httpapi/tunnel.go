package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"drover/acl"
	"drover/internal/refusal"
	"drover/internal/wire/socket"
)

const handshakeTimeout = 10 * time.Second

// session is a WebSocket to a node, which a caller may use for as long as allowed admits them.
type session struct {
	node    *websocket.Conn
	allowed func(*call) error
}

// tunnel declares an endpoint that joins the caller's WebSocket to a node's.
//
// A browser can neither set a header on one nor read why it was refused. So the
// socket is opened before need is checked: the token may come as the first
// message, and a refusal goes in the close frame.
func tunnel(pattern string, need acl.Permission, open func(*call) (*session, error)) route {
	guarded := handle(pattern, need, nil)
	return handle(pattern, acl.Public, func(outer *call) error {
		c := *outer
		c.route = &guarded
		if !websocket.IsWebSocketUpgrade(c.r) {
			if err := c.refresh(); err != nil {
				return err
			}
			return refusal.Invalid.Errorf("this route is a WebSocket")
		}
		caller, err := socket.Accept(c.w.ResponseWriter, c.r)
		if err != nil {
			return err
		}
		c.w.status = http.StatusSwitchingProtocols
		var s *session
		if err = c.handshake(caller); err == nil {
			s, err = open(&c)
		}
		if err != nil {
			read := make(chan struct{})
			go pump(caller, nil, read, func(error) {})
			socket.Close(caller, err, read)
			return nil
		}
		c.join(caller, s)
		return nil
	})
}

// handshake admits the caller. With ?ws_handshake, their first message holds their token.
func (c *call) handshake(caller *websocket.Conn) error {
	if c.params.flag("ws_handshake") {
		var hello struct {
			Version int    `json:"version"`
			Token   string `json:"auth_token"`
		}
		caller.SetReadLimit(maxPublicBody)
		_ = caller.SetReadDeadline(time.Now().Add(handshakeTimeout)) // if it fails, so does the read
		if caller.ReadJSON(&hello) != nil || hello.Version != 1 {
			return refusal.Invalid.Errorf(`the first message must be {"version": 1, "auth_token": SECRET}`)
		}
		caller.SetReadLimit(socket.MaxMessage)
		_ = caller.SetReadDeadline(time.Time{})
		if hello.Token != "" {
			c.r = c.r.Clone(c.ctx)
			c.r.Header.Set(tokenHeader, hello.Token)
		}
	}
	return c.refresh()
}

// join passes messages both ways until either side hangs up or the caller loses their rights.
func (c *call) join(caller *websocket.Conn, s *session) {
	admitted, stop := c.while(s.allowed)
	defer stop()
	ctx, end := context.WithCancelCause(admitted)
	defer end(nil)
	read := make(chan struct{})
	go pump(caller, s.node, read, func(error) { end(errors.New("the caller's message was not read")) })
	go pump(s.node, caller, make(chan struct{}), func(err error) {
		if said, ok := errors.AsType[*websocket.CloseError](err); !ok || said.Code == websocket.CloseAbnormalClosure {
			err = errors.New("the connection to the node was lost")
		}
		end(err)
	})
	<-ctx.Done()
	socket.Drop(s.node)
	socket.Close(caller, context.Cause(ctx), read)
}

// pump reads from until that fails, which it reports. It copies to for as long as that listens.
func pump(from, to *websocket.Conn, done chan<- struct{}, report func(error)) {
	defer close(done)
	for {
		_, message, err := from.ReadMessage()
		if err != nil {
			report(err)
			return
		}
		if to != nil && to.WriteMessage(websocket.TextMessage, message) != nil {
			to = nil
		}
	}
}
