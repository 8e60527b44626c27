package inspect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

const (
	maxReaders   = 32
	backlogLines = 512 // that a reader may be behind before it misses some
	heartbeat    = time.Second
	writeTimeout = 30 * time.Second
)

var errCrowded = httperr.Errorf(http.StatusTooManyRequests, "%d monitors already read this agent's log", maxReaders)

var levels = map[string]slog.Level{
	"trace": slog.LevelDebug, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

// Logs copies the agent's log to those who monitor it, each at a level of their own.
// Logging never waits for them. The zero value is ready.
type Logs struct {
	changing sync.Mutex
	readers  atomic.Pointer[[]*reader]
}

type reader struct {
	handler slog.Handler
	lines   chan []byte
	missed  atomic.Int64
}

func (r *reader) Write(line []byte) (int, error) {
	select {
	case r.lines <- bytes.Clone(line):
	default:
		r.missed.Add(1)
	}
	return len(line), nil
}

func (l *Logs) current() []*reader {
	if readers := l.readers.Load(); readers != nil {
		return *readers
	}
	return nil
}

func (l *Logs) add(r *reader) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if len(l.current()) == maxReaders {
		return errCrowded
	}
	l.readers.Store(new(append(slices.Clone(l.current()), r)))
	return nil
}

func (l *Logs) remove(r *reader) {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.readers.Store(new(slices.DeleteFunc(slices.Clone(l.current()), func(other *reader) bool { return other == r })))
}

// Handler returns where the agent's logger is to send a copy of each record.
func (l *Logs) Handler() slog.Handler {
	return tap{l, func(h slog.Handler) slog.Handler { return h }}
}

// tap keeps a logger's attributes and groups for readers that are yet to come.
type tap struct {
	logs *Logs
	with func(slog.Handler) slog.Handler
}

func (t tap) Enabled(ctx context.Context, level slog.Level) bool {
	return slices.ContainsFunc(t.logs.current(), func(r *reader) bool { return r.handler.Enabled(ctx, level) })
}

func (t tap) Handle(ctx context.Context, record slog.Record) (err error) {
	for _, r := range t.logs.current() {
		if r.handler.Enabled(ctx, record.Level) {
			err = errors.Join(err, t.with(r.handler).Handle(ctx, record))
		}
	}
	return err
}

func (t tap) WithAttrs(attrs []slog.Attr) slog.Handler {
	return tap{t.logs, func(h slog.Handler) slog.Handler { return t.with(h).WithAttrs(attrs) }}
}

func (t tap) WithGroup(name string) slog.Handler {
	return tap{t.logs, func(h slog.Handler) slog.Handler { return t.with(h).WithGroup(name) }}
}

func (l *Logs) monitor(w http.ResponseWriter, req *http.Request) error {
	query, switches := req.URL.Query(), map[string]bool{}
	level, known := levels[strings.ToLower(cmp.Or(query.Get("log_level"), "info"))]
	if !known {
		return refusal.Invalid.Errorf("invalid parameter log_level=%.64q: want trace, debug, info, warn or error", query.Get("log_level"))
	}
	for _, name := range []string{"log_json", "log_include_location", "plain"} {
		var err error
		if switches[name], err = strconv.ParseBool(cmp.Or(query.Get(name), "false")); err != nil {
			return refusal.Invalid.Errorf("invalid parameter %s=%.64q: want true or false", name, query.Get(name))
		}
	}
	r, options := &reader{lines: make(chan []byte, backlogLines)}, &slog.HandlerOptions{Level: level, AddSource: switches["log_include_location"]}
	if r.handler = slog.NewTextHandler(r, options); switches["log_json"] {
		r.handler = slog.NewJSONHandler(r, options)
	}
	if err := l.add(r); err != nil {
		return err
	}
	defer l.remove(r)
	r.stream(req.Context(), w, switches["plain"])
	return nil
}

// stream sends lines as they are, or in Nomad's frames, of which an empty one is a heartbeat.
func (r *reader) stream(ctx context.Context, w http.ResponseWriter, plain bool) {
	kind, send := "application/json", func(line []byte) error { return json.NewEncoder(w).Encode(api.StreamFrame{Data: line}) }
	if plain {
		kind, send = "text/plain; charset=utf-8", func(line []byte) error {
			_, err := w.Write(line)
			return err
		}
	}
	w.Header().Set("Content-Type", kind)
	control, beats := http.NewResponseController(w), time.Tick(heartbeat)
	for control.Flush() == nil {
		var line []byte
		select {
		case line = <-r.lines:
		case <-beats:
		case <-ctx.Done():
			return
		}
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // or there is just no timeout
		if send(line) != nil {
			return
		}
		if len(r.lines) == 0 && r.missed.Load() > 0 {
			slog.New(r.handler).Error("this monitor read too slowly", "lines_missed", r.missed.Swap(0))
		}
	}
}
