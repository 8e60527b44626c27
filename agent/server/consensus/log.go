package consensus

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// A warning is repeated at most this often. In between it is logged at debug level.
const repeatInterval = 30 * time.Second

// routine starts the warnings that Raft and memberlist give in a healthy cluster, as
// servers start, join and restart.
var routine = []string{
	"heartbeat timeout reached",
	"no known peers",
	"not part of stable configuration",
	"failed to get previous log",
	"appendEntries rejected",
	"rejecting pre-vote request since we have a leader",
	"unable to get address for server",
	"Refuting a",
}

// libraryLog brings the logs of Raft, autopilot and memberlist into slog, and keeps
// a lasting fault from flooding it. Their info level is our debug.
type libraryLog struct {
	ctx context.Context // once it ends, failures are the shutdown's own doing
	log *slog.Logger

	mu     sync.Mutex
	warned map[string]bool
	since  time.Time
}

func newLibraryLog(ctx context.Context, log *slog.Logger) *libraryLog {
	return &libraryLog{ctx: ctx, log: log, warned: map[string]bool{}}
}

func (l *libraryLog) named(name string) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Name: name, Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(l)
	return logger
}

// Accept is hclog's way in.
func (l *libraryLog) Accept(name string, level hclog.Level, msg string, args ...any) {
	loud := level >= hclog.Warn && !slices.ContainsFunc(routine, func(start string) bool { return strings.HasPrefix(msg, start) })
	if !loud && !l.log.Enabled(l.ctx, slog.LevelDebug) {
		return
	}
	attrs := []any{"library", name}
	for _, arg := range args {
		if format, ok := arg.(hclog.Format); ok {
			arg = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		attrs = append(attrs, fmt.Sprint(arg))
	}
	if loud {
		l.warn(msg, attrs...)
	} else {
		l.log.Debug(msg, attrs...)
	}
}

// Write is memberlist's way in, with lines like "[WARN] memberlist: text".
func (l *libraryLog) Write(line []byte) (int, error) {
	tag, msg, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
	level := hclog.Warn
	if tag == "[DEBUG]" || tag == "[INFO]" {
		level = hclog.Debug
	}
	l.Accept("memberlist", level, strings.TrimPrefix(msg, "memberlist: "))
	return len(line), nil
}

// warn logs a fault that may recur many times a second.
func (l *libraryLog) warn(msg string, args ...any) {
	level := slog.LevelDebug
	if l.ctx.Err() == nil && l.fresh(msg) {
		level = slog.LevelWarn
	}
	l.log.Log(l.ctx, level, msg, args...)
}

func (l *libraryLog) fresh(msg string) bool {
	kind := msg[:min(len(msg), 24)] // memberlist ends its messages with ports and the like
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > repeatInterval {
		clear(l.warned)
		l.since = time.Now()
	}
	seen := l.warned[kind]
	l.warned[kind] = true
	return !seen
}
