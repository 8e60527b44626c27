package state

import (
	"cmp"

	"drover/internal/model"
)

// gang is what a gang's members are all told. It is nil for any other job.
type gang model.Gang

// gang finds the member of rank 0, in the plan or already placed.
func (p *Plan) gang(db *db, job *model.Job) *gang {
	if !job.Gang {
		return nil
	}
	g := new(gang)
	var first *model.Group
	for _, group := range job.Groups {
		if g.Size += group.Count; first == nil && group.Count > 0 {
			first = group
		}
	}
	if first == nil {
		return g
	}
	for a := range db.JobAllocs(job) {
		if a.Live() && a.Next.IsZero() && !a.Canary && a.Index == 0 && a.Group.Name == first.Name {
			g.locate(db.Node(a.Node), a.Group, a.Ports)
		}
	}
	for _, planned := range p.Groups {
		for _, place := range planned.Place {
			if planned.Name == first.Name && place.Index == 0 {
				g.locate(db.Node(place.Node), planned.version(db, job).Group(first.Name), place.Ports)
			}
		}
	}
	return g
}

func (g *gang) locate(node *model.Node, group *model.Group, ports []uint16) {
	if node == nil {
		return
	}
	g.Address, g.Ports = node.Info.Address, nil
	for i, port := range group.Ports {
		if i == 0 {
			g.Address, g.Ports = cmp.Or(node.Info.HostNetworks[port.HostNetwork], g.Address), map[string]uint16{}
		}
		g.Ports[port.Label] = ports[i]
	}
}

// member returns what one member is told. Ranks run through the groups in order.
func (g *gang) member(job *model.Job, group *model.Group, index int) *model.Gang {
	if g == nil {
		return nil
	}
	member := model.Gang(*g)
	member.Rank = index
	for _, earlier := range job.Groups {
		if earlier == group {
			break
		}
		member.Rank += earlier.Count
	}
	return &member
}
