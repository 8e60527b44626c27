package namespace

import (
	"math"
	"strconv"

	"drover/internal/model"
)

// Dimension is one of the things that quotas and guarantees count.
type Dimension int

// The dimensions.
const (
	CPU    Dimension = iota // MHz
	Memory                  // MiB
	GPUs                    // in parts of model.WholeGPU
	Allocations
	Dimensions
)

// String returns the dimension's key in a namespace file.
func (d Dimension) String() string { return [...]string{"cpu", "memory", "gpus", "allocations"}[d] }

// Format writes n of the dimension as a namespace file has it.
func (d Dimension) Format(n int64) string {
	if d == GPUs {
		return strconv.FormatFloat(float64(n)/model.WholeGPU, 'f', -1, 64)
	}
	return strconv.FormatInt(n, 10)
}

// Unlimited, in a quota, leaves a dimension uncounted.
const Unlimited = math.MaxInt64

// Amount is a quantity in each dimension.
type Amount [Dimensions]int64

// Charge returns what one allocation of a group counts for. hardware may be nil.
func Charge(group *model.Group, hardware *model.Hardware) Amount {
	charge := Amount{CPU: group.Resources.CPU, Memory: group.Resources.MemoryMB, Allocations: 1}
	for _, t := range group.Tasks {
		charge[Memory] += max(t.MemoryMaxMB-t.MemoryMB, 0)
	}
	if hardware != nil {
		charge[CPU] += hardware.CPU
		charge[GPUs] = hardware.GPUShare
	}
	return charge
}

// Offered returns what a node adds to its pool.
func Offered(node *model.NodeInfo) Amount {
	capacity := node.Capacity()
	offered := Amount{CPU: capacity.CPU, Memory: capacity.MemoryMB}
	for _, gpu := range node.GPUs {
		if gpu.Fault == "" {
			offered[GPUs] += int64(gpu.Share)
		}
	}
	return offered
}

// Plus returns a with n times o added.
func (a Amount) Plus(n int64, o Amount) Amount {
	for d := range a {
		a[d] += n * o[d]
	}
	return a
}

// Covers reports whether a guarantee of a has room for charge beside used. It
// covers only work that takes something it promises, and GPUs only if it names them.
func (a Amount) Covers(used, charge Amount) bool {
	promised := false
	for d := range a {
		if a[d] > 0 && charge[d] > 0 {
			if promised = true; used[d]+charge[d] > a[d] {
				return false
			}
		}
	}
	return promised && (charge[GPUs] == 0 || a[GPUs] > 0)
}

// Dominant returns the largest share of whole that a takes in any dimension.
func (a Amount) Dominant(whole Amount) (share float64) {
	for d := range a {
		if whole[d] > 0 {
			share = max(share, float64(a[d])/float64(whole[d]))
		}
	}
	return share
}
