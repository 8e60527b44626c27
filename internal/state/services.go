package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Registration is one instance in the catalogue.
type Registration struct {
	*model.Instance
	Alloc *model.Allocation
}

// ID names the registration, in the form that Nomad does.
func (r *Registration) ID() string {
	return fmt.Sprintf("_nomad-task-%s-%s-%s-%d", r.Alloc.ID, cmp.Or(r.Task, "group-"+r.Alloc.Group.Name), r.Name, r.Port)
}

// listed returns the instances that an allocation, which may be nil, has in the catalogue.
func listed(a *model.Allocation) []model.Instance {
	if a == nil || len(a.Services) == 0 || !a.Live() || a.Status == model.AllocUnknown {
		return nil
	}
	return a.Services
}

// RegistrationsOf yields what an allocation, which may be nil, has in the catalogue.
func RegistrationsOf(a *model.Allocation) iter.Seq[*Registration] {
	return func(yield func(*Registration) bool) {
		instances := listed(a)
		for i := range instances {
			if !yield(&Registration{&instances[i], a}) {
				return
			}
		}
	}
}

// ServiceChanges returns what a change of an allocation registers or alters, and what it removes.
func ServiceChanges(was, now *model.Allocation) (put, removed []*Registration) {
	before, after := listed(was), listed(now)
	for i := range after {
		if !slices.ContainsFunc(before, after[i].Equal) {
			put = append(put, &Registration{&after[i], now})
		}
	}
	for i := range before {
		if !slices.ContainsFunc(after, func(in model.Instance) bool { return in.Same(&before[i]) }) {
			removed = append(removed, &Registration{&before[i], was})
		}
	}
	return put, removed
}

type serviceKey struct {
	namespace model.NamespaceID
	name      string
	alloc     model.ID
}

func byService[V any](a, b entry[serviceKey, V]) bool {
	if order := cmp.Or(cmp.Compare(a.key.namespace, b.key.namespace), cmp.Compare(a.key.name, b.key.name)); order != 0 {
		return order < 0
	}
	return a.key.alloc.Less(b.key.alloc)
}

// serviceName is a name that has instances.
type serviceName struct {
	name    string
	changed uint64
}

// services is the catalogue. It is derived from allocations, so no snapshot stores it.
type services struct {
	providers    index[serviceKey, model.Allocation]
	serviceNames index[serviceKey, serviceName] // with no alloc in the key
	// A name's index must never go back. servicesFloor stands in for what a restore
	// forgot, and is 0 until the next change; serviceGone is when a name last vanished.
	servicesFloor, serviceGone uint64
}

func emptyServices() services {
	return services{providers: newIndex(byService[model.Allocation]), serviceNames: newIndex(byService[serviceName])}
}

func (x *services) freeze() services {
	frozen := *x
	frozen.providers, frozen.serviceNames = x.providers.freeze(), x.serviceNames.freeze()
	return frozen
}

func (db *db) indexServices(was, now *model.Allocation) {
	before, after := listed(was), listed(now)
	if len(before)+len(after) == 0 {
		return
	}
	for _, in := range before {
		db.providers.set(serviceKey{was.Job.Namespace, in.Name, was.ID}, nil)
	}
	for _, in := range after {
		db.providers.set(serviceKey{now.Job.Namespace, in.Name, now.ID}, now)
	}
	put, removed := ServiceChanges(was, now)
	for _, r := range slices.Concat(put, removed) {
		if was != nil { // otherwise a snapshot is being restored
			db.servicesFloor, db.changed[Services] = cmp.Or(db.servicesFloor, db.TableIndex(Services)), db.Index
		}
		db.touchService(r.Alloc.Job.Namespace, r.Name)
	}
}

func (db *db) touchService(ns model.NamespaceID, name string) {
	key := serviceKey{namespace: ns, name: name}
	for range db.Registrations(ns, name) {
		db.serviceNames.set(key, &serviceName{name, db.Index})
		return
	}
	db.serviceNames.set(key, nil)
	db.serviceGone = db.Index
}

// Registrations yields a service's instances, passing or not, in order of allocation.
func (s *Snapshot) Registrations(ns model.NamespaceID, name string) iter.Seq[*Registration] {
	return func(yield func(*Registration) bool) {
		within := func(key serviceKey) bool { return key.namespace == ns && key.name == name }
		for a := range s.providers.from(serviceKey{namespace: ns, name: name}, within) {
			for i := range a.Services {
				if a.Services[i].Name == name && !yield(&Registration{&a.Services[i], a}) {
					return
				}
			}
		}
	}
}

// ServiceNames yields, in order, the names that have instances in a namespace.
func (s *Snapshot) ServiceNames(ns model.NamespaceID) iter.Seq[string] {
	return func(yield func(string) bool) {
		for row := range s.serviceNames.from(serviceKey{namespace: ns}, func(key serviceKey) bool { return key.namespace == ns }) {
			if !yield(row.name) {
				return
			}
		}
	}
}

// ServiceIndex returns an index no earlier than the last change of a service.
func (s *Snapshot) ServiceIndex(ns model.NamespaceID, name string) uint64 {
	floor := cmp.Or(s.servicesFloor, s.TableIndex(Services))
	if row := s.serviceNames.get(serviceKey{namespace: ns, name: name}); row != nil {
		return max(row.changed, floor)
	}
	return max(s.serviceGone, floor)
}

// DeleteService takes an instance out of the catalogue, until its node next reports on its allocation.
type DeleteService struct {
	Namespace model.NamespaceID
	Name, ID  string
}

func (c *DeleteService) apply(db *db) error {
	var found *Registration
	for r := range db.Registrations(c.Namespace, c.Name) {
		if r.ID() == c.ID {
			found = r
			break
		}
	}
	if found == nil {
		return refusal.NotFound.Errorf("service registration not found")
	}
	now := *found.Alloc
	now.Services = slices.DeleteFunc(slices.Clone(now.Services), func(in model.Instance) bool { return in.Same(found.Instance) })
	db.putAlloc(found.Alloc, &now)
	return nil
}
