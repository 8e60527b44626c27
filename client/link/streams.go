package link

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/hashicorp/yamux"

	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/refusal"
	"drover/internal/wire"
)

const (
	maxSignResponse = 1 << 20
	maxReason       = 1 << 10
)

func (l *Link) open(ctx context.Context, kind wire.StreamKind) (*yamux.Stream, error) {
	conn, err := l.lanes[0].get(ctx, l)
	if err != nil {
		return nil, err
	}
	return conn.open(kind)
}

// DialAPI opens a stream to the servers' HTTP API.
func (l *Link) DialAPI(ctx context.Context) (net.Conn, error) {
	stream, err := l.open(ctx, wire.StreamAPI)
	if err != nil {
		return nil, err
	}
	return stream, nil
}

// exchange sends a request on a stream of its own, and has read take the answer.
func exchange[T any](ctx context.Context, l *Link, kind wire.StreamKind, request T, read func(io.Reader) error) error {
	stream, err := l.open(ctx, kind)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { wire.Interrupt(stream) })()
	if err := pack.WriteFrame(stream, request); err != nil {
		return err
	}
	return read(stream)
}

// Sign asks for a task's identity, until the leader answers or ctx ends.
func (l *Link) Sign(ctx context.Context, request wire.SignRequest) (response wire.SignResponse, err error) {
	for pace := (backoff{}); ; {
		err := exchange(ctx, l, wire.StreamSign, request, func(r io.Reader) error { return pack.ReadFrame(r, &response, maxSignResponse) })
		switch {
		case err == nil && response.Refusal != "":
			return response, refusal.Denied.Errorf("%s", response.Refusal)
		case err == nil:
			return response, nil
		case !pace.wait(ctx, err):
			return response, ctx.Err()
		}
	}
}

// FetchDisk has unpack read the archive of what an allocation inherits. It makes
// one attempt, and an error that is a refusal means that another would not help.
func (l *Link) FetchDisk(ctx context.Context, alloc model.ID, unpack func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return exchange(ctx, l, wire.StreamDisk, wire.DiskRequest{Alloc: alloc}, func(r io.Reader) error {
		response, err := http.ReadResponse(bufio.NewReader(r), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		defer cancel() // or closing would read whatever is left
		if response.StatusCode != http.StatusOK {
			reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReason))
			return refusal.NotFound.Errorf("%s", strings.TrimSpace(string(reason)))
		}
		return unpack(response.Body)
	})
}
