package gpu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Report is what a node says of its GPUs.
type Report struct {
	GPUs []model.GPU
	// Problem is why cards of the machine are not among them, or are not being watched.
	Problem string
	Driver  *model.GPUDriver
}

// Describe records the report in info, whose maps it replaces rather than changes.
func (r Report) Describe(info *model.NodeInfo) { info.SetGPUs(r.GPUs, r.Driver, r.Problem) }

// offer is a unit with its card.
type offer struct {
	*unit
	card *card
}

// link scores the path to another. MIG slices cannot reach each other, or other cards.
func (o offer) link(to offer) int {
	if o.MIG != nil || to.MIG != nil {
		return 0
	}
	return o.card.Links[to.card.UUID]
}

func (m *Monitor) offers() (all []offer) {
	for i := range m.cards {
		c := &m.cards[i]
		for j, u := range c.Units {
			if !slices.Contains(m.config.Ignored, c.UUID) && !slices.Contains(m.config.Ignored, u.UUID) {
				all = append(all, offer{&c.Units[j], c})
			}
		}
	}
	return all
}

func (m *Monitor) find(id string) (offer, error) {
	for _, o := range m.offers() {
		if o.UUID == id {
			return o, nil
		}
	}
	return offer{}, refusal.NotFound.Errorf("this node has no GPU %.64q", id)
}

// blindness says why the cards' health is not known, or returns nil.
func (m *Monitor) blindness() error {
	if !m.config.Disabled && time.Since(m.scannedAt) > m.config.Period+hungAfter {
		return errHung
	}
	return m.failure
}

// Report returns the GPUs as they stand. While NVML fails or hangs, new work could not
// use them but running work may well go on, so those that are not held are withdrawn.
func (m *Monitor) Report(held []string) (r Report) {
	m.mu.Lock()
	defer m.mu.Unlock()
	offers, blind := m.offers(), m.blindness()
	for _, o := range offers {
		gpu := model.GPU{ID: o.UUID, Model: o.Model, Share: o.Share, Attributes: o.Attributes, NUMA: o.card.NUMA, Fault: o.card.Health.fault()}
		if !slices.Contains(held, o.UUID) {
			if gpu.Fault = cmp.Or(gpu.Fault, o.card.Health.hindrance()); blind != nil {
				gpu.Fault = cmp.Or(gpu.Fault, blind.Error())
			}
		}
		for _, other := range offers {
			gpu.Links = append(gpu.Links, o.link(other))
		}
		r.GPUs = append(r.GPUs, gpu)
	}
	var problems []string
	if blind != nil {
		problems = append(problems, blind.Error())
	}
	if m.unclaimed != "" {
		problems = append(problems, "on the PCI bus but not usable: "+m.unclaimed)
	}
	for _, c := range m.cards {
		if len(c.Units) == 0 {
			problems = append(problems, fmt.Sprintf("%s is in MIG mode and has no slices", c.UUID))
		}
	}
	r.Problem, r.Driver = strings.Join(problems, "; "), m.driver()
	return r
}

// Absence says why a report has neither GPUs nor a Problem.
func (m *Monitor) Absence() string {
	switch {
	case m.config.Disabled:
		return "the configuration switches GPUs off"
	case len(m.config.Ignored) > 0:
		return "there is no NVIDIA GPU besides those in ignored_gpu_ids"
	case !supported:
		return errNoCgo.Error()
	}
	return "there is no NVIDIA GPU on the PCI bus"
}

// Restore accepts the faults that a GPU's card has had so far. A further one withdraws it again.
func (m *Monitor) Restore(id string) (err error) {
	m.update(func() {
		var o offer
		switch o, err = m.find(id); {
		case err != nil:
		case m.blindness() != nil:
			err = refusal.Conflict.Errorf("GPU %s cannot be restored: %w", id, m.blindness())
		case o.card.Health.Lost:
			err = refusal.Conflict.Errorf("GPU %s cannot be restored: %s", id, o.card.Health.fault())
		default:
			o.card.Health.accept()
		}
	})
	return err
}
