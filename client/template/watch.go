package template

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"time"

	"drover/internal/pause"
)

// Limits on what one task's templates watch.
const (
	maxWatches      = 512
	maxWatchedBytes = 32 << 20
	maxQuery        = 2 << 10
)

const (
	// queryGap is the least time between the starts of two queries of one watch.
	queryGap  = 50 * time.Millisecond
	filePoll  = time.Second
	queryPoll = 5 * time.Second
)

// watch follows one thing that templates read. Its manager's lock guards it.
type watch struct {
	stop    func()
	version uint64 // grows when any of the rest changes
	loaded  bool
	value   any
	digest  [sha256.Size]byte
	size    int
	problem string // why it is not loaded
}

// A source returns the bytes of something, or nil if it does not exist. After its
// first answer, it waits until they may have changed.
type source func(context.Context) ([]byte, error)

// read returns the present value of what key names, and starts to follow it if nothing does.
func read[T any](e *execution, label, key string, from source, decode func([]byte) (T, error)) T {
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.watches[key]
	if w == nil {
		if len(e.watches) >= maxWatches || len(key) > maxQuery {
			e.meter.fail("a task's templates may watch %d things, with names of up to %d bytes", maxWatches, maxQuery)
		}
		ctx, stop := context.WithCancel(e.ctx)
		w = &watch{stop: stop}
		e.watches[key] = w
		go e.follow(ctx, w, label, from, func(data []byte) (any, error) { return decode(data) })
	}
	if _, again := e.used[w]; !again {
		e.used[w] = w.version
	}
	if !w.loaded {
		e.lack(label, w.problem)
	}
	value, _ := w.value.(T)
	return value
}

// follow keeps a watch's last value through any failure.
func (m *Manager) follow(ctx context.Context, w *watch, label string, from source, decode func([]byte) (any, error)) {
	var backoff time.Duration
	for ctx.Err() == nil {
		pause := time.After(queryGap)
		data, err := from(ctx)
		var value any
		if err == nil && data != nil {
			value, err = decode(data)
		}
		if err = m.store(ctx, w, value, data, err); err == nil {
			backoff = 0
		} else {
			if backoff == 0 {
				m.task.Log.Warn("a template cannot read what it needs", "what", label, "error", err)
			}
			backoff = min(max(2*backoff, cmp.Or(m.config.RetryBackoff, 250*time.Millisecond)), cmp.Or(m.config.RetryMaxBackoff, 5*time.Second))
			pause = time.After(backoff - rand.N(backoff/4+1))
		}
		select {
		case <-pause:
		case <-ctx.Done():
		}
	}
}

// store puts an answer or its failure in a watch, and wakes the manager if that is news.
func (m *Manager) store(ctx context.Context, w *watch, value any, data []byte, err error) error {
	digest := sha256.Sum256(data)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && m.watched-w.size+len(data) > maxWatchedBytes {
		err = fmt.Errorf("the task's templates read more than %d MiB", maxWatchedBytes>>20)
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil && (w.loaded || w.problem == err.Error()):
		return err
	case err != nil:
		w.problem = err.Error()
	case w.loaded && digest == w.digest && (value == nil) == (w.value == nil):
		return nil
	default:
		m.watched += len(data) - w.size
		w.loaded, w.value, w.digest, w.size = true, value, digest, len(data)
	}
	w.version++
	select {
	case m.wake <- struct{}{}:
	default:
	}
	return err
}

// file returns the text of one of the task's files, and waits for it to exist.
func (e *execution) file(path string) (string, error) {
	at, err := e.task.resolve(path)
	if err != nil {
		return "", err
	}
	var next time.Duration
	from := func(ctx context.Context) ([]byte, error) {
		pause.For(ctx, next)
		next = filePoll
		data, err := at.read(maxValue)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return data, err
	}
	label := "file " + path
	text := read(e, label, at.root+"/"+at.name, from, func(data []byte) (*string, error) { return new(string(data)), nil })
	if text == nil {
		e.lack(label, "does not exist")
		return "", nil
	}
	return *text, nil
}
