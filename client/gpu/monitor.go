package gpu

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultPeriod = 10 * time.Second
	// hungAfter is far longer than NVML takes to wake eight cards that are not kept initialised.
	hungAfter = 2 * time.Minute
	// longestWait bounds a wait in NVML, which nothing can interrupt.
	longestWait = 500 * time.Millisecond
)

var (
	errNoCgo = errors.New("this binary has no GPU support: it was built without cgo")
	errHung  = errors.New("NVML does not answer")
)

// Monitor keeps what is known of the node's GPUs.
type Monitor struct {
	config  Config
	host    host
	library library
	log     *slog.Logger
	changed chan struct{}
	scanned chan struct{}      // closed after the first scan
	rescans chan chan struct{} // each is closed after a scan of its own
	review  chan struct{}      // an installation may be due
	stop    context.CancelFunc
	keeper  sync.WaitGroup

	mu        sync.Mutex
	memory    memory
	cards     []card // by PCI address
	failure   error  // of the last scan
	unclaimed string // the cards on the bus that it did not find
	onBus     int    // the cards that are not set aside
	scannedAt time.Time
	install   installation
}

// Start begins to watch the GPUs. It takes up from stateFile, unless that is "",
// so that running work keeps its GPUs however long NVML takes to answer.
func Start(config Config, stateFile string, log *slog.Logger) *Monitor {
	machine := newHost(config, "/")
	return newMonitor(config, machine, newNVML(machine), stateFile, log).start()
}

func newMonitor(config Config, machine host, nvml library, stateFile string, log *slog.Logger) *Monitor {
	config.Period = cmp.Or(config.Period, defaultPeriod)
	m := &Monitor{
		config: config, host: machine, library: nvml, log: log,
		changed: make(chan struct{}, 1), scanned: make(chan struct{}),
		rescans: make(chan chan struct{}), review: make(chan struct{}, 1),
		memory: memory{path: stateFile, boot: machine.bootID()}, scannedAt: time.Now(),
	}
	if config.Disabled {
		return m
	}
	var err error
	if m.cards, err = m.memory.load(); err != nil {
		log.Warn("cannot read what was known of the GPUs; their past faults are forgotten", "error", err)
	}
	if stateFile != "" {
		m.install.path = filepath.Join(filepath.Dir(stateFile), "gpu-driver.json")
	}
	if err := m.install.load(m.memory.boot); err != nil {
		log.Warn("cannot read what came of installing the GPU driver", "error", err)
	}
	return m
}

func (m *Monitor) start() *Monitor {
	ctx, stop := context.WithCancel(context.Background())
	if m.stop = stop; m.config.Disabled {
		close(m.scanned)
	} else {
		go m.watch(ctx)
		m.keeper.Go(func() { m.keepDriver(ctx) })
	}
	return m
}

// Close ends the watch and any install command. It does not wait for NVML.
func (m *Monitor) Close() {
	m.stop()
	m.keeper.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.memory.path = "" // it may be the next agent's by the time that NVML answers
}

// Await waits up to patience for the first scan, and reports whether it is done.
func (m *Monitor) Await(patience time.Duration) bool {
	select {
	case <-m.scanned:
		return true
	case <-time.After(patience):
		return false
	}
}

// Changed signals that Report may have news.
func (m *Monitor) Changed() <-chan struct{} { return m.changed }

func (m *Monitor) watch(ctx context.Context) {
	defer m.library.close()
	m.scan()
	close(m.scanned)
	for next := time.Now().Add(m.config.Period); ctx.Err() == nil; {
		select {
		case done := <-m.rescans:
			m.scan()
			close(done)
		default:
		}
		if left := time.Until(next); left <= 0 {
			m.scan()
			next = time.Now().Add(m.config.Period)
		} else if uuid, xid := m.library.awaitXID(min(left, longestWait)); xid != 0 {
			m.noteXID(uuid, xid)
		}
	}
}

func (m *Monitor) scan() {
	var found []card
	var err error
	onBus := m.host.cardsOnBus()
	if (len(onBus) > 0 || m.host.hasDriver()) && !m.installing() {
		found, err = m.library.scan()
	}
	var unclaimed []string
	own := 0
	for _, pci := range onBus {
		if pci.driver != passthrough {
			own++
		}
		if !slices.ContainsFunc(found, func(c card) bool { return c.PCI == pci.address }) {
			unclaimed = append(unclaimed, pci.String())
		}
	}
	m.update(func() {
		m.onBus = own
		if m.failure, m.unclaimed, m.scannedAt = err, strings.Join(unclaimed, ", "), time.Now(); err == nil {
			m.cards = merge(m.cards, found)
		}
	})
	signal(m.review)
}

// merge returns the cards that were found, and as lost the known ones that were not.
func merge(known, found []card) []card {
	for _, old := range known {
		if i := slices.IndexFunc(found, func(c card) bool { return c.UUID == old.UUID }); i >= 0 {
			found[i].Health = found[i].Health.after(old.Health)
		} else if !slices.ContainsFunc(found, func(c card) bool { return c.PCI == old.PCI }) {
			old.Health.Lost = true
			found = append(found, old)
		}
	}
	slices.SortStableFunc(found, func(a, b card) int { return cmp.Compare(a.PCI, b.PCI) })
	return found
}

func (m *Monitor) noteXID(uuid string, xid uint64) {
	if hardwareXIDs[xid] == "" {
		m.log.Debug("a GPU reported an error that does not withdraw it", "gpu", uuid, "xid", xid)
		return
	}
	m.update(func() {
		for i := range m.cards {
			if c := &m.cards[i]; c.UUID == uuid {
				c.Health.XID = cmp.Or(c.Health.XID, xid)
			}
		}
	})
}

func (m *Monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if err := m.memory.save(m.cards); err != nil {
		m.log.Warn("cannot record the state of the GPUs", "error", err)
	}
	signal(m.changed)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
