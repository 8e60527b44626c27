package httpapi

import (
	"context"
	"sync"
	"time"

	"drover/internal/model"
	"drover/internal/state"
)

// rightsWatch tells whatever waits that the caller's rights may have changed.
type rightsWatch struct {
	changed <-chan struct{}
	stop    func()
}

// watchRights starts a watch. Refresh the call after it, since a change may have come before.
func (c *call) watchRights() rightsWatch {
	var w rightsWatch
	w.changed, w.stop = c.config.Server.State().Watch(state.Topic{Rights: true})
	if c.caller.Workload == nil {
		return w
	}
	// An identity also ends with its allocation.
	alloc, stop := c.config.Server.State().Watch(state.Topic{ID: c.caller.Workload.Alloc})
	either, stopped := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer stop()
		defer w.stop()
		for {
			select {
			case <-w.changed:
			case <-alloc:
			case <-stopped:
				return
			}
			select {
			case either <- struct{}{}:
			default:
			}
		}
	}()
	return rightsWatch{either, sync.OnceFunc(func() { close(stopped) })}
}

// lapse receives when time next takes something from the caller's token.
func (c *call) lapse() <-chan time.Time {
	var next model.Time
	if workload := c.caller.Workload; workload != nil {
		next = workload.Expires
	} else if token := c.caller.Token; token != nil {
		for _, end := range []model.Time{token.Expires, token.ManageUntil} {
			if end > c.now && (next == 0 || end < next) {
				next = end
			}
		}
	}
	if next == 0 {
		return nil
	}
	return time.After(time.Until(next.Std()))
}

// while returns a context that ends, with the refusal as its cause, once the route
// no longer admits the caller or allowed fails. That is given a call of its own.
func (c *call) while(allowed func(*call) error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	guard := *c
	go func() {
		rights := guard.watchRights()
		defer rights.stop()
		for {
			err := guard.refresh()
			if err == nil {
				err = allowed(&guard)
			}
			if err != nil {
				cancel(err)
				return
			}
			select {
			case <-rights.changed:
			case <-guard.lapse():
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
