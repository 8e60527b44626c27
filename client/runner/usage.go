package runner

import (
	"time"

	"drover/drivers"
	"drover/internal/model"
)

// Usage is what a running task consumes.
type Usage struct {
	Task string
	RSS  uint64 // bytes
	// Percent of one core, since the reading before.
	User, System float64
	GPUs         []string // those that it holds
}

// meter turns CPU times into rates.
type meter struct {
	at           model.Time
	last         drivers.Usage
	user, system float64
}

// shortestSpan is long enough for the kernel's ticks to give a rate.
const shortestSpan = time.Second

func (m *meter) read(usage drivers.Usage, now model.Time) {
	if span := time.Duration(now - m.at); span >= shortestSpan {
		m.user = 100 * float64(max(usage.User-m.last.User, 0)) / float64(span)
		m.system = 100 * float64(max(usage.System-m.last.System, 0)) / float64(span)
		m.at, m.last = now, usage
	}
}

// Usage measures the tasks that are running. It asks their drivers without the lock, since dockerd may be slow.
func (a *Alloc) Usage() ([]Usage, error) {
	var all []Usage
	for _, t := range a.tasks {
		a.mu.Lock()
		run := t.run
		a.mu.Unlock()
		if run == nil {
			continue
		}
		usage, err := run.Usage()
		a.mu.Lock()
		current := t.run != nil && t.run.StartedAt() == run.StartedAt()
		if current && err == nil {
			t.meter.read(usage, model.Now())
			_, gpus := a.record.Hardware.Of(a.record.Group(), t.State.Name)
			all = append(all, Usage{t.State.Name, usage.RSS, t.meter.user, t.meter.system, gpus})
		}
		a.mu.Unlock()
		if current && err != nil {
			return nil, err
		}
	}
	return all, nil
}
