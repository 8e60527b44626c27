package gpu

import (
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Measure is something that a GPU reports of its use.
type Measure int

// The measures. A MIG slice has no Utilization, and its card's power and temperature.
const (
	Utilization Measure = iota // percent of the time that a kernel ran
	MemoryUsed                 // bytes
	MemoryTotal
	Power // watts
	PowerLimit
	Temperature // degrees Celsius
)

// Reading is the use of one GPU, in those measures that it supports.
type Reading struct {
	ID, Model string
	Time      time.Time
	Values    map[Measure]float64
}

// Readings is the use of some GPUs.
type Readings []Reading

// Read returns the use, as of the last scan, of every GPU that answered it.
func (m *Monitor) Read() (all Readings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.blindness() != nil {
		return nil
	}
	for _, o := range m.offers() {
		if o.usage != nil && !o.card.Health.Lost {
			all = append(all, Reading{o.UUID, o.Model, m.scannedAt, o.usage})
		}
	}
	return all
}

// Of returns the readings of the given GPUs.
func (all Readings) Of(ids []string) Readings {
	return slices.DeleteFunc(slices.Clone(all), func(r Reading) bool { return !slices.Contains(ids, r.ID) })
}

// DeviceStats returns the readings as the API has them, by model.
func (all Readings) DeviceStats() (groups []*api.DeviceGroupStats) {
	for _, r := range all {
		i := slices.IndexFunc(groups, func(g *api.DeviceGroupStats) bool { return g.Name == r.Model })
		if i < 0 {
			i = len(groups)
			groups = append(groups, &api.DeviceGroupStats{Vendor: "nvidia", Type: "gpu", Name: r.Model, InstanceStats: map[string]*api.DeviceStats{}})
		}
		groups[i].InstanceStats[r.ID] = r.deviceStats()
	}
	return groups
}

func (r Reading) deviceStats() *api.DeviceStats {
	whole := func(measure Measure, per float64) *int64 {
		if value, known := r.Values[measure]; known {
			return new(int64(value / per))
		}
		return nil
	}
	memory := &api.StatValue{IntNumeratorVal: whole(MemoryUsed, 1<<20), IntDenominatorVal: whole(MemoryTotal, 1<<20), Unit: "MiB"}
	values := map[string]*api.StatValue{}
	for name, value := range map[string]*api.StatValue{
		"Memory state":    memory,
		"GPU utilization": {IntNumeratorVal: whole(Utilization, 1), Unit: "%"},
		"Power usage":     {IntNumeratorVal: whole(Power, 1), IntDenominatorVal: whole(PowerLimit, 1), Unit: "W"},
		"Temperature":     {IntNumeratorVal: whole(Temperature, 1), Unit: "C"},
	} {
		if value.IntNumeratorVal != nil {
			values[name] = value
		}
	}
	return &api.DeviceStats{Summary: memory, Stats: &api.StatObject{Attributes: values}, Timestamp: r.Time}
}
