package nodepool

import (
	"maps"
	"math"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// Algorithm is how the scheduler chooses among nodes that suit equally.
type Algorithm string

// The algorithms.
const (
	Binpack Algorithm = "binpack"
	Spread  Algorithm = "spread"
)

// Scheduling is how work is placed, in the cluster or in one pool. What is unset
// in a pool is the cluster's, and what is unset there is the default.
type Scheduling struct {
	Algorithm     Algorithm
	Oversubscribe *bool // memory, up to a task's memory_max
	// Preemption says whether jobs of a type may evict by priority.
	Preemption map[model.JobType]bool
}

// Over returns s with what it leaves unset taken from below. The result may share a map with below.
func (s Scheduling) Over(below Scheduling) Scheduling {
	if s.Algorithm == "" {
		s.Algorithm = below.Algorithm
	}
	if s.Oversubscribe == nil {
		s.Oversubscribe = below.Oversubscribe
	}
	if len(s.Preemption) == 0 {
		s.Preemption = below.Preemption
		return s
	}
	merged := map[model.JobType]bool{}
	maps.Copy(merged, below.Preemption)
	maps.Copy(merged, s.Preemption)
	s.Preemption = merged
	return s
}

// DefaultScheduling is what holds where nothing is set.
var DefaultScheduling = Scheduling{Binpack, new(false), map[model.JobType]bool{model.System: true}}

// Validate checks what a user wrote.
func (s Scheduling) Validate() error {
	if s.Algorithm != "" && s.Algorithm != Binpack && s.Algorithm != Spread {
		return refusal.Invalid.Errorf("scheduler algorithm %.64q is neither %q nor %q", s.Algorithm, Binpack, Spread)
	}
	return nil
}

// Price is what an hour of a pool's resources costs, in whatever currency the operator thinks in.
type Price struct {
	CoreHour, GiBHour, GPUHour float64
	Discounts                  []Discount
}

// Discount scales the price of work below a priority.
type Discount struct {
	BelowPriority int
	Factor        float64
}

const (
	maxDiscounts = 16
	maxRate      = 1_000_000 // keeps the ledger's sums within its integers
)

// Factor returns what work of a priority pays of the full price: the best discount that it has.
func (p Price) Factor(priority int) float64 {
	factor := 1.0
	for _, d := range p.Discounts {
		if priority < d.BelowPriority {
			factor = min(factor, d.Factor)
		}
	}
	return factor
}

// DiscountBelow returns the priority below which work is discounted, or 0.
func (p Price) DiscountBelow() (priority int) {
	for _, d := range p.Discounts {
		priority = max(priority, d.BelowPriority)
	}
	return priority
}

// Validate checks what a user wrote.
func (p Price) Validate() error {
	badRate := func(rate float64) bool { return rate < 0 || math.IsNaN(rate) || rate > maxRate }
	badDiscount := func(d Discount) bool {
		return badRate(d.Factor) || d.Factor >= 1 || d.BelowPriority <= namespace.MinPriority || d.BelowPriority > namespace.MaxPriority
	}
	switch {
	case slices.ContainsFunc([]float64{p.CoreHour, p.GiBHour, p.GPUHour}, badRate):
		return refusal.Invalid.Errorf("a price cannot be negative, or above %d an hour", maxRate)
	case len(p.Discounts) > maxDiscounts || slices.ContainsFunc(p.Discounts, badDiscount):
		return refusal.Invalid.Errorf("a price has at most %d discounts, each with a below_priority from %d to %d and a factor from 0 to below 1",
			maxDiscounts, namespace.MinPriority+1, namespace.MaxPriority)
	}
	return nil
}
