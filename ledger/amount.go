// Package ledger is the arithmetic of bill-back: what allocations reserve, what that
// comes to over time, and how it adds up to a bill. All that is stored is integers,
// so servers that apply the same log agree to the last digit.
package ledger

import (
	"math"
	"math/bits"
	"time"

	"drover/internal/model"
	"drover/nodepool"
)

// Measure is one of the things that the ledger counts. Stored arrays are in this order.
type Measure int

// The measures.
const (
	Cores  Measure = iota // in millionths
	Memory                // MiB
	GPUs                  // in parts of model.WholeGPU
	Cost                  // billionths of the currency, an hour
	Measures
)

const (
	wholeCore = 1_000_000
	wholeCoin = 1_000_000_000
)

// units are how many of each measure make a core, a GiB, a GPU, and one of the currency a second.
var units = [Measures]int64{Cores: wholeCore, Memory: 1024, GPUs: model.WholeGPU, Cost: wholeCoin * 3600}

// Held is what some allocations reserve at one moment.
type Held [Cost]int64

// MicroCores returns the millionths of a core that an allocation of a group reserves on a node, which may be nil.
func MicroCores(group *model.Group, node *model.Node) int64 {
	cores := group.Resources.Cores * wholeCore
	if node != nil && node.Info.Total.CPU > 0 {
		cores += scale(group.Resources.CPU, int64(max(node.Info.Cores, 1))*wholeCore, node.Info.Total.CPU)
	}
	return cores
}

// HeldBy returns what an allocation reserves while it is live.
func HeldBy(a *model.Allocation) Held {
	held := Held{Cores: a.MicroCores, Memory: a.Group.Resources.MemoryMB}
	if a.Hardware != nil {
		held[GPUs] = a.Hardware.GPUShare
	}
	return held
}

// Plus returns h with n times o added.
func (h Held) Plus(n int64, o Held) Held {
	for m := range h {
		h[m] += n * o[m]
	}
	return h
}

// Tariff is the price of a core, a GiB and a GPU for an hour, in billionths.
type Tariff [Cost]int64

// TariffOf returns what work of a priority pays.
func TariffOf(price nodepool.Price, priority int) (t Tariff) {
	for m, rate := range [...]float64{Cores: price.CoreHour, Memory: price.GiBHour, GPUs: price.GPUHour} {
		// Products alone round alike on every machine. With a sum, some would fuse the two.
		t[m] = int64(math.Round(rate * price.Factor(priority) * wholeCoin))
	}
	return t
}

// scale returns a*b/c of numbers that are not negative, capped so that three such can be added.
func scale(a, b, c int64) int64 {
	const most = math.MaxInt64 / 3
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return most
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, most))
}

// Amount is each measure times nanoseconds, in 128 bits with the high half first.
// Nothing is rounded, so it does not matter how a stretch of time is cut up.
type Amount [Measures][2]uint64

// Over returns what holding h for a while comes to.
func (h Held) Over(d time.Duration, t Tariff) (a Amount) {
	var cost int64
	for m, held := range h {
		a[m][0], a[m][1] = bits.Mul64(uint64(held), uint64(d))
		cost += scale(held, t[m], units[m])
	}
	a[Cost][0], a[Cost][1] = bits.Mul64(uint64(cost), uint64(d))
	return a
}

// Plus returns the sum of a and o.
func (a Amount) Plus(o Amount) Amount {
	for m := range a {
		low, carry := bits.Add64(a[m][1], o[m][1], 0)
		a[m] = [2]uint64{a[m][0] + o[m][0] + carry, low}
	}
	return a
}

// Of returns core-, GiB- or GPU-seconds, or money.
func (a Amount) Of(m Measure) float64 {
	return (math.Ldexp(float64(a[m][0]), 64) + float64(a[m][1])) / float64(time.Second) / float64(units[m])
}
