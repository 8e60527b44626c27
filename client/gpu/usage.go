package gpu

import (
	"maps"
	"slices"
	"time"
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

// DeviceGroup is the use of the GPUs of one model, in the shape that the API has.
type DeviceGroup struct {
	Vendor, Type, Name string
	InstanceStats      map[string]deviceStats
}

type deviceStats struct {
	Summary   statValue
	Stats     struct{ Attributes map[string]statValue }
	Timestamp time.Time
}

type statValue struct {
	Value *int64 `json:"IntNumeratorVal,omitempty"`
	OutOf *int64 `json:"IntDenominatorVal,omitempty"`
	Unit  string
}

// DeviceStats gathers the readings by model.
func (all Readings) DeviceStats() (groups []DeviceGroup) {
	for _, r := range all {
		i := slices.IndexFunc(groups, func(g DeviceGroup) bool { return g.Name == r.Model })
		if i < 0 {
			i = len(groups)
			groups = append(groups, DeviceGroup{Vendor: "nvidia", Type: "gpu", Name: r.Model, InstanceStats: map[string]deviceStats{}})
		}
		groups[i].InstanceStats[r.ID] = r.deviceStats()
	}
	return groups
}

func (r Reading) deviceStats() deviceStats {
	whole := func(measure Measure, per float64) *int64 {
		if value, known := r.Values[measure]; known {
			return new(int64(value / per))
		}
		return nil
	}
	stats := deviceStats{Summary: statValue{whole(MemoryUsed, 1<<20), whole(MemoryTotal, 1<<20), "MiB"}, Timestamp: r.Time}
	stats.Stats.Attributes = map[string]statValue{
		"Memory state":    stats.Summary,
		"GPU utilization": {whole(Utilization, 1), nil, "%"},
		"Power usage":     {whole(Power, 1), whole(PowerLimit, 1), "W"},
		"Temperature":     {whole(Temperature, 1), nil, "C"},
	}
	maps.DeleteFunc(stats.Stats.Attributes, func(_ string, v statValue) bool { return v.Value == nil })
	return stats
}
