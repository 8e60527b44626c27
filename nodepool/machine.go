package nodepool

import (
	"maps"
	"time"

	"drover/internal/model"
	"drover/nodepool/provider"
)

// Phase is where a machine is in its life. The phase that needs a call to the
// provider is stored before the call is made, so a new leader makes it again.
type Phase string

// The phases, in the usual order.
const (
	Pending   Phase = "pending"   // nothing exists yet
	Creating  Phase = "creating"  // calls Create
	Joining   Phase = "joining"   // waits for its node
	Ready     Phase = "ready"     // its node has joined
	Surveying Phase = "surveying" // calls Resources
	Draining  Phase = "draining"  // waits for its node to empty
	Updating  Phase = "updating"  // calls Update, and waits for its node to answer
	Deleting  Phase = "deleting"  // calls Delete on the first of its Resources
)

// Purpose is why a machine is on its way to Ready.
type Purpose string

// The purposes. A machine that is only being repaired has none.
const (
	Growth  Purpose = "growth"   // the pool is being scaled up
	Surge   Purpose = "surge"    // it is to take over from an outdated machine
	InPlace Purpose = "in-place" // it is outdated itself, and out of service meanwhile
)

// Departure is why a machine is on its way out of the pool.
type Departure string

// The departures.
const (
	Surplus  Departure = "surplus"  // the pool is being scaled down
	Named    Departure = "named"    // likewise, and the request named its node
	Replaced Departure = "replaced" // by a Surge machine
	Unwanted Departure = "unwanted" // it had not joined when the need for it passed
	Stranded Departure = "stranded" // it did not join, and its host cannot be cleaned, so another is made instead
)

// Machine is one that a provider makes for a pool. The row lasts until all that
// the machine owned is deleted, so nothing exists that the state does not know of.
type Machine struct {
	Pool   model.PoolID
	Number int
	Name   string

	// Key tells the provider which machine a call is about. Each attempt has its own.
	Key      model.ID
	Provider string
	Host     string `codec:",omitempty"`
	Options  map[string]string
	Revision uint64 `codec:",omitempty"` // counts updates in place

	Token     model.ID            // the join token that only this machine has, until it has joined
	Node      model.ID            // zero until the token is used
	Resources []provider.Resource `codec:",omitempty"` // those yet to be deleted

	Phase     Phase
	Since     model.Time // when it entered the phase
	Purpose   Purpose    `codec:",omitempty"`
	Replaces  string     `codec:",omitempty"` // the Name of a Surge machine's predecessor, until that is gone
	Departure Departure  `codec:",omitempty"`
	// Joined says that its node has been ready, and Discarded that it is on its way to Deleting.
	Joined, Discarded bool `codec:",omitempty"`
	// Deadline is that of its node's drain, and Cordoned says that the node was eligible before.
	Deadline time.Duration `codec:",omitempty"`
	Cordoned bool          `codec:",omitempty"`
	// Broken means that an update in place failed, so it may have the old options or the new.
	Broken bool `codec:",omitempty"`

	Attempts  int        `codec:",omitempty"` // to make or update it, that have failed in a row
	Tried     []string   `codec:",omitempty"` // the hosts of those attempts
	Retries   int        `codec:",omitempty"` // of the present step of its clean-up
	NextTry   model.Time `codec:",omitempty"`
	LastError string     `codec:",omitempty"`

	CreateIndex uint64
	ModifyIndex uint64
}

// Leaving reports whether the machine has ceased to count towards its pool's size.
func (m *Machine) Leaving() bool { return m.Departure != "" }

// Matches reports whether the machine was made, or last updated, as want describes.
func (m *Machine) Matches(want *Machines) bool {
	return want != nil && m.Provider == want.Provider && maps.Equal(m.Options, want.Options)
}

// Outdated reports whether a roll-out to want has to replace or update the machine.
func (m *Machine) Outdated(want *Machines) bool {
	return !m.Leaving() && m.Phase != Pending && (m.Broken || !m.Matches(want))
}

// sizeOf returns how many machines a pool has, counting those on their way and not
// those that are leaving. A Surge machine and its predecessor count as one.
func sizeOf(machines []*Machine) int { return len(counted(machines)) }

func counted(machines []*Machine) (all []*Machine) {
	staying := map[string]bool{}
	for _, m := range machines {
		staying[m.Name] = !m.Leaving()
	}
	for _, m := range machines {
		if !m.Leaving() && !staying[m.Replaces] {
			all = append(all, m)
		}
	}
	return all
}
