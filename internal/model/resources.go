package model

// Resources is an amount of what nodes offer and allocations take.
type Resources struct {
	CPU      int64 // MHz
	MemoryMB int64
	DiskMB   int64
}

// Plus returns the sum of r and o.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPU + o.CPU, r.MemoryMB + o.MemoryMB, r.DiskMB + o.DiskMB}
}

// Minus returns r less o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.CPU - o.CPU, r.MemoryMB - o.MemoryMB, r.DiskMB - o.DiskMB}
}

// Max returns the larger of r and o in each dimension.
func (r Resources) Max(o Resources) Resources {
	return Resources{max(r.CPU, o.CPU), max(r.MemoryMB, o.MemoryMB), max(r.DiskMB, o.DiskMB)}
}

// Within reports whether r is no more than limit in every dimension.
func (r Resources) Within(limit Resources) bool {
	return r.CPU <= limit.CPU && r.MemoryMB <= limit.MemoryMB && r.DiskMB <= limit.DiskMB
}

// PortRange is the ports from First to Last, both included.
type PortRange struct{ First, Last uint16 }

// Contains reports whether port is in the range.
func (r PortRange) Contains(port uint16) bool { return r.First <= port && port <= r.Last }

// Claim is what one allocation holds on its node.
type Claim struct {
	Resources
	Ports []uint16
}

// Usage is the running total of the claims on one node.
type Usage struct {
	Resources
	// Ports counts holders. A port has two only while the leader rolls a plan back.
	Ports map[uint16]int
}

// Add counts c in.
func (u *Usage) Add(c Claim) {
	u.Resources = u.Plus(c.Resources)
	if u.Ports == nil && len(c.Ports) > 0 {
		u.Ports = map[uint16]int{}
	}
	for _, port := range c.Ports {
		u.Ports[port]++
	}
}

// Remove counts c out.
func (u *Usage) Remove(c Claim) {
	u.Resources = u.Minus(c.Resources)
	for _, port := range c.Ports {
		if u.Ports[port]--; u.Ports[port] == 0 {
			delete(u.Ports, port)
		}
	}
}

// PortFree reports whether a new claim on the node may take port.
func (u *Usage) PortFree(node *NodeInfo, port uint16) bool {
	for _, reserved := range node.ReservedPorts {
		if reserved.Contains(port) {
			return false
		}
	}
	return u.Ports[port] == 0
}

// Admits reports whether the node has room for c beside what it holds.
func (u *Usage) Admits(node *NodeInfo, c Claim) bool {
	for _, port := range c.Ports {
		if !u.PortFree(node, port) {
			return false
		}
	}
	return u.Plus(c.Resources).Within(node.Capacity())
}
