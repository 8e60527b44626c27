package scheduler

import (
	"cmp"
	"slices"

	"drover/internal/constraint"
	"drover/internal/model"
)

// usualGPUs sizes scratch lists, so that for most nodes they stay on the stack.
const usualGPUs = 8

// deviceRule is one device block, compiled.
type deviceRule struct {
	model.DeviceRequest
	constraints []*constraint.DeviceCheck
	affinities  []*constraint.DeviceCheck // for each of Affinities
}

func (r *rules) compileDevices(group *model.Group) {
	compile := func(c model.Constraint) *constraint.DeviceCheck {
		check, err := constraint.CompileDevice(c)
		if err != nil {
			r.broken = c.String() + ": " + err.Error()
		}
		return check
	}
	for _, request := range devicesOf(group) {
		rule := deviceRule{DeviceRequest: request}
		for _, c := range request.Constraints {
			rule.constraints = append(rule.constraints, compile(c))
		}
		for _, a := range request.Affinities {
			rule.affinities = append(rule.affinities, compile(a.Constraint))
		}
		if r.broken == "" {
			r.devices = append(r.devices, rule)
		}
	}
}

func devicesOf(group *model.Group) (all []model.DeviceRequest) {
	for _, t := range group.Tasks {
		all = append(all, t.Devices...)
	}
	return all
}

func (d *deviceRule) takes(gpu *model.GPU) bool {
	return gpu.Fault == "" && (d.Model == "" || d.Model == gpu.Model) &&
		!slices.ContainsFunc(d.constraints, func(c *constraint.DeviceCheck) bool { return !c.Met(gpu) })
}

func (d *deviceRule) liking(gpu *model.GPU) (sum int) {
	for i, check := range d.affinities {
		if check.Met(gpu) {
			sum += d.Affinities[i].Weight
		}
	}
	return sum
}

// likingOf returns how much the rule likes the best of a node's GPUs.
func (d *deviceRule) likingOf(node *model.NodeInfo) (best int) {
	for i := 0; i < len(node.GPUs) && len(d.affinities) > 0; i++ {
		if liking := d.liking(&node.GPUs[i]); i == 0 || liking > best {
			best = liking
		}
	}
	return best
}

// coreCPU returns what some reserved cores of a node count for.
func coreCPU(node *model.NodeInfo, cores int64) int64 {
	return cores * node.Total.CPU / int64(max(node.Cores, 1))
}

// chooseHardware returns the free cores and GPUs that one more of the group would
// have, or nil if there are too few. A group that asks for none has no use for it.
func (s *seat) chooseHardware(group *model.Group, devices []deviceRule) *model.Hardware {
	h := &model.Hardware{CPU: coreCPU(s.Info, group.Resources.Cores)}
	sets := s.chooseGPUs(devices)
	if sets == nil {
		return nil
	}
	h.GPUs = slices.Grow(h.GPUs, int(group.Resources.GPUs))
	for _, t := range group.Tasks {
		near := make([]int, 0, usualGPUs)
		for _, set := range sets[:len(t.Devices)] {
			for _, i := range set {
				gpu := &s.Info.GPUs[i]
				h.GPUs, h.GPUShare, near = append(h.GPUs, gpu.ID), h.GPUShare+int64(gpu.Share), append(near, gpu.NUMA)
			}
		}
		if sets = sets[len(t.Devices):]; !s.chooseCores(h, t.Cores, near) {
			return nil
		}
	}
	return h
}

// chooseGPUs returns the GPUs for each rule, as indexes, or nil. The rule with the least choice goes first.
func (s *seat) chooseGPUs(devices []deviceRule) [][]int {
	gpus := s.Info.GPUs
	free := make([]bool, len(gpus))
	sets, order := make([][]int, len(devices)), make([]int, len(devices))
	for i := range gpus {
		free[i] = !s.usage.HoldsGPU(gpus[i].ID)
	}
	for r := range devices {
		order[r], sets[r] = r, make([]int, 0, len(gpus))
		for i := range gpus {
			if free[i] && devices[r].takes(&gpus[i]) {
				sets[r] = append(sets[r], i)
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(sets[a]) - len(sets[b]) })
	for _, r := range order {
		if sets[r] = bestLinked(gpus, free, sets[r], &devices[r]); sets[r] == nil {
			return nil
		}
		for _, i := range sets[r] {
			free[i] = false
		}
	}
	return sets
}

// bestLinked grows a set of one model from each candidate in turn, and returns the one
// that the rule likes most, then that is best linked, then that breaks the fewest other links.
func bestLinked(gpus []model.GPU, free []bool, candidates []int, rule *deviceRule) (best []int) {
	link := func(from, to int) int {
		if from == to || to >= len(gpus[from].Links) {
			return 0
		}
		return gpus[from].Links[to]
	}
	type card struct {
		index, liking int
		outward       int // its links to every free card
		inward        int // and to the set
		taken         bool
	}
	cards := make([]card, 0, usualGPUs)
	for _, i := range candidates {
		c := card{index: i, liking: rule.liking(&gpus[i])}
		for j := range gpus {
			c.outward += link(i, j) * model.OneIf(free[j])
		}
		if free[i] {
			cards = append(cards, c)
		}
	}
	var bestScore [3]int
	set := make([]int, 0, usualGPUs)
	for seed := 0; seed+rule.Count <= len(cards); seed++ { // a set is grown from its first card
		var score [3]int
		set = set[:0]
		for i := range cards {
			cards[i].inward, cards[i].taken = 0, gpus[cards[i].index].Model != gpus[cards[seed].index].Model
		}
		for next := &cards[seed]; next != nil; {
			added := next
			score[0], score[1], score[2] = score[0]+added.liking, score[1]+added.inward, score[2]-added.outward+2*added.inward
			set, added.taken, next = append(set, added.index), true, nil
			for i := 0; i < len(cards) && len(set) < rule.Count; i++ {
				c := &cards[i]
				if c.inward += link(c.index, added.index); !c.taken && (next == nil || c.inward > next.inward) {
					next = c
				}
			}
		}
		if len(set) == rule.Count && (best == nil || slices.Compare(score[:], bestScore[:]) > 0) {
			best, bestScore = append(best[:0], set...), score
		}
	}
	slices.Sort(best)
	return best
}

// chooseCores adds count free cores to h: from the NUMA nodes in near, and otherwise
// from the fullest one that has them all.
func (s *seat) chooseCores(h *model.Hardware, count int, near []int) bool {
	if count == 0 {
		return true
	}
	type node struct {
		near bool
		free []uint16
	}
	nodes := make([]node, len(s.Info.NUMA))
	for i, cores := range s.Info.NUMA {
		nodes[i].near = slices.Contains(near, i)
		for _, core := range cores {
			if s.usage.CoreIDs[core] == 0 && !slices.Contains(h.Cores, core) {
				nodes[i].free = append(nodes[i].free, core)
			}
		}
	}
	slices.SortStableFunc(nodes, func(a, b node) int {
		return cmp.Or(model.OneIf(b.near)-model.OneIf(a.near), min(len(b.free), count)-min(len(a.free), count), len(a.free)-len(b.free))
	})
	for _, n := range nodes {
		some := n.free[:min(count, len(n.free))]
		h.Cores, count = append(h.Cores, some...), count-len(some)
	}
	return count == 0
}

// lacksGPUs is a quicker test than chooseGPUs for the usual single rule.
func (s *seat) lacksGPUs(devices []deviceRule) bool {
	if len(devices) != 1 {
		return s.chooseGPUs(devices) == nil
	}
	models := make([]string, 0, usualGPUs) // of each free GPU that will do
	for i := range s.Info.GPUs {
		if gpu := &s.Info.GPUs[i]; devices[0].takes(gpu) && !s.usage.HoldsGPU(gpu.ID) {
			alike := 1
			for _, earlier := range models {
				alike += model.OneIf(earlier == gpu.Model)
			}
			if models = append(models, gpu.Model); alike == devices[0].Count {
				return false
			}
		}
	}
	return true
}
