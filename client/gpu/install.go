package gpu

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/moby/sys/atomicwriter"

	"drover/internal/model"
)

const (
	installVersion = 1
	firstRetry     = time.Minute
	longestRetry   = time.Hour
)

// installation is what has come of the install command. It outlives the agent and
// the boot, so that neither runs the command again too soon.
type installation struct {
	Version int
	Boot    string // in which the command last ran
	model.GPUDriver

	path      string // "": nothing is kept
	allowed   bool
	forbidden bool // by the servers' last word, and not for want of any
	running   bool // the library may be half written, so it is not loaded
	retryAt   time.Time
}

func (in *installation) load(boot string) error {
	saved, err := readStored[installation](in.path, installVersion)
	if saved == nil {
		return err
	}
	in.Version, in.Boot, in.GPUDriver = saved.Version, saved.Boot, saved.GPUDriver
	// These hold only if the first scan finds no driver.
	switch {
	case in.Boot != boot && (in.State == model.GPUDriverInstalling || in.State == model.GPUDriverNeedsReboot):
		in.fail("NVML does not answer after a reboot")
	case in.State == model.GPUDriverInstalling:
		in.State, in.Detail = model.GPUDriverFailed, "the agent stopped while the install command ran"
	}
	return nil
}

func (in *installation) save() error {
	if in.path == "" {
		return nil
	}
	in.Version = installVersion
	data, err := json.Marshal(in)
	return cmp.Or(err, atomicwriter.WriteFile(in.path, data, 0o600))
}

func (in *installation) fail(why string) {
	pause := min(firstRetry<<min(max(in.Attempts-1, 0), 10), longestRetry)
	in.State, in.Detail, in.retryAt = model.GPUDriverFailed, why, time.Now().Add(pause)
}

// driver returns how the node stands, or nil if it has no cards. A driver that has
// answered since the boot counts as there, since work may be using it. The caller holds m.mu.
func (m *Monitor) driver() *model.GPUDriver {
	d := m.install.GPUDriver
	switch {
	case len(m.cards) > 0 && d.Attempts == 0:
		d.State = model.GPUDriverPresent
	case len(m.cards) > 0:
		d.State, d.Detail = model.GPUDriverInstalled, ""
	case m.onBus == 0:
		return nil
	case d.State == "" || d.State == model.GPUDriverInstalled:
		d.State = model.GPUDriverMissing
	}
	if d.Lacking() {
		d.Cards = m.onBus
	}
	return &d
}

// AllowInstall says whether the install command may be run where the cards have no driver.
// A command that has begun is left to finish. To allow it anew ends the pause after a failure.
func (m *Monitor) AllowInstall(allowed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if allowed && m.install.forbidden {
		m.install.retryAt = time.Time{}
	}
	m.install.allowed, m.install.forbidden = allowed, !allowed
	signal(m.review)
}

// SuspendInstall starts no install command until the next AllowInstall.
func (m *Monitor) SuspendInstall() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.install.allowed = false
}

// keepDriver considers the install command after every scan.
func (m *Monitor) keepDriver(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-m.review:
			m.installIfDue(ctx)
		case <-ctx.Done():
		}
	}
}

func (m *Monitor) installIfDue(ctx context.Context) {
	if !m.beginInstall() {
		return
	}
	output, err := m.runInstall(ctx)
	m.update(func() { m.install.running = false })
	if err == nil {
		err = m.rescan(ctx)
	}
	if ctx.Err() != nil {
		return // the next agent finds it unfinished
	}
	m.update(func() {
		in := &m.install
		switch in.Output = output; {
		case err != nil:
			in.fail(err.Error())
		case len(m.cards) > 0:
			in.State = model.GPUDriverInstalled
		default:
			in.State, in.Detail = model.GPUDriverNeedsReboot, "the install command succeeded, but NVML does not answer yet"
		}
		m.saveInstall()
	})
}

func (m *Monitor) beginInstall() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	in := &m.install
	if !in.allowed || !m.driver().Lacking() || in.State == model.GPUDriverNeedsReboot || time.Now().Before(in.retryAt) {
		return false
	}
	in.running, in.Boot, in.GPUDriver = true, m.memory.boot, model.GPUDriver{State: model.GPUDriverInstalling, Attempts: in.Attempts + 1}
	m.saveInstall()
	signal(m.changed)
	return true
}

func (m *Monitor) installing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.install.running
}

func (m *Monitor) saveInstall() {
	if err := m.install.save(); err != nil {
		m.log.Warn("cannot record the installation of the GPU driver", "error", err)
	}
}

// rescan waits for a scan that begins after the call.
func (m *Monitor) rescan(ctx context.Context) error {
	done := make(chan struct{})
	for ask, patience := m.rescans, time.After(hungAfter); ; {
		select {
		case ask <- done:
			ask = nil
		case <-done:
			return nil
		case <-patience:
			return errHung
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
