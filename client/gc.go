package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v3/disk"

	"drover/client/runner"
	"drover/internal/model"
	"drover/internal/refusal"
)

// collectGarbage deletes what the servers have removed, and keeps the files of
// finished allocations within the limits.
func (s *allocs) collectGarbage(ctx context.Context) {
	ticker := time.NewTicker(s.config.GCInterval)
	defer ticker.Stop()
	for {
		// A full disk is dealt with only on the interval. At once, it would take the
		// logs of every task before anyone could read why it ended.
		diskToo := false
		select {
		case <-s.garbage:
		case <-ticker.C:
			diskToo = true
		case <-ctx.Done():
			return
		}
		err := errors.Join(s.deleteRemoved(), s.collectWhile(func(kept int) bool {
			return ctx.Err() == nil && (kept > s.config.GCMaxAllocs || diskToo && s.diskIsFull())
		}))
		if err != nil {
			s.host.Log.Warn("cannot delete the files of an allocation", "error", err)
		}
	}
}

func (s *allocs) diskIsFull() bool {
	usage, err := disk.Usage(s.config.AllocDir)
	return err == nil && usage.UsedPercent > s.config.GCDiskUsagePercent
}

// estateLife is how long a sticky or migrating disk waits for a successor: the longest
// that a reschedule is delayed by default, and some more.
const estateLife = 70 * time.Minute

// awaitedDisks returns the allocations whose disks others on this node have yet to take over.
func (s *allocs) awaitedDisks() map[model.ID]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	awaited := map[model.ID]bool{}
	for _, alloc := range s.live {
		if view := alloc.View(); view.Heir {
			awaited[view.Previous] = true
		}
	}
	return awaited
}

// collectWhile deletes the files of finished allocations, oldest first, for as
// long as tooMuch says so of the number that still have files.
func (s *allocs) collectWhile(tooMuch func(kept int) bool) (err error) {
	s.collecting.Lock()
	defer s.collecting.Unlock()
	type candidate struct {
		alloc *runner.Alloc
		ended model.Time
	}
	var finished []candidate
	kept, awaited := 0, s.awaitedDisks()
	for _, alloc := range s.list() {
		view := alloc.View()
		inheritable := view.Estate && view.Status.Terminal() && time.Since(view.EndedAt.Std()) < estateLife
		if !view.Collected && !awaited[alloc.ID()] && !inheritable {
			if kept++; view.Status.Terminal() {
				finished = append(finished, candidate{alloc, view.EndedAt})
			}
		}
	}
	slices.SortFunc(finished, func(a, b candidate) int { return cmp.Compare(a.ended, b.ended) })
	for ; len(finished) > 0 && tooMuch(kept); finished, kept = finished[1:], kept-1 {
		err = errors.Join(err, finished[0].alloc.Collect(s.store.Flush))
	}
	return err
}

// collectNow deletes the files of one finished allocation, or for nil of them all.
func (s *allocs) collectNow(alloc *runner.Alloc) error {
	if alloc == nil {
		return s.collectWhile(func(int) bool { return true })
	}
	if !alloc.View().Status.Terminal() {
		return refusal.Conflict.Errorf("allocation %s has not finished", alloc.ID())
	}
	return alloc.Collect(s.store.Flush)
}

func (s *allocs) deleteRemoved() (err error) {
	awaited := s.awaitedDisks()
	s.mu.Lock()
	var doomed []*runner.Alloc
	for id := range s.removed {
		if !awaited[id] && s.all[id].View().Status.Terminal() {
			doomed = append(doomed, s.all[id])
		}
	}
	s.mu.Unlock()
	for _, alloc := range doomed {
		// Nothing need be durable first: the servers will not assign it again.
		if failure := alloc.Collect(func() error { return nil }); failure != nil {
			err = errors.Join(err, failure)
		} else {
			s.forget(alloc)
		}
	}
	return err
}

func (s *allocs) forget(alloc *runner.Alloc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id := alloc.ID(); s.removed[id] {
		alloc.Close(false)
		s.store.Delete(id)
		delete(s.all, id)
		delete(s.removed, id)
	}
}
