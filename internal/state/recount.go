package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"drover/internal/model"
	"drover/namespace"
)

// Audit recounts every running total and index, and checks that no node holds more
// than it has. It takes time in proportion to the whole state, and must be called
// by the writer: tests do so after each entry.
func (s *Store) Audit() error {
	db := s.db
	recount, books := map[model.ID]*model.Usage{}, namespace.NewBooks(&db.Snapshot)
	for a := range db.AllAllocs() {
		if db.Alloc(a.ID) != a || db.nodeAllocs.get(residentKey{a.Node, a.ID}) != a {
			return fmt.Errorf("allocation %s differs between indexes", a.Name())
		}
		if !a.Live() {
			continue
		}
		if recount[a.Node] == nil {
			recount[a.Node] = new(model.Usage)
		}
		if node := db.Node(a.Node); node != nil && !recount[a.Node].Admits(node.Info, a.Claim()) {
			return fmt.Errorf("%s over-commits node %s", a.Name(), node.Info.Name)
		}
		recount[a.Node].Add(a.Claim())
		books.Post(namespace.EntryOf(a), 1)
	}
	if !books.Equal(db.books) {
		return fmt.Errorf("the namespaces' use differs from a recount")
	}
	if n := db.allocs.keys.tree.Len(); db.allocs.byJob.tree.Len() != n || db.nodeAllocs.tree.Len() != n {
		return fmt.Errorf("the indexes of allocations differ in size")
	}
	if n := db.evals.keys.tree.Len(); db.evals.byJob.tree.Len() != n || db.evalAges.tree.Len() != n {
		return fmt.Errorf("the indexes of evaluations differ in size")
	}
	if !maps.EqualFunc(db.usage, recount, (*model.Usage).Equal) {
		return fmt.Errorf("the nodes' usage differs from a recount")
	}
	for record := range db.jobs.all() {
		if err := db.auditJob(record); err != nil {
			return fmt.Errorf("job %s: %w", record.Job.ID, err)
		}
	}
	return cmp.Or(db.auditMeters(), db.auditTallies())
}

func (db *db) auditTallies() error {
	recount := map[model.NamespaceID]namespace.Tally{}
	add := func(id model.NamespaceID, t namespace.Tally) {
		for _, ns := range db.Chain(db.Namespace(id)) {
			recount[ns.ID] = recount[ns.ID].Plus(1, t)
		}
	}
	for ns := range db.namespaces.all() {
		if parent := db.Namespace(ns.Parent()); len(ns.Path) > 1 && (parent == nil || !slices.Equal(parent.Path, ns.Path[:len(ns.Path)-1])) {
			return fmt.Errorf("namespace %q is not below its parent", ns.Name)
		}
		add(ns.ID, oneNamespace)
	}
	for record := range db.jobs.all() {
		add(record.Job.Namespace, record.tally())
	}
	for v := range db.variables.all() {
		add(v.Namespace, variableTally(v))
	}
	for _, owner := range db.aclOwners() {
		if owner != 0 && db.Namespace(owner) == nil {
			return fmt.Errorf("an ACL object has outlived its namespace")
		}
		add(owner, oneACLObject)
	}
	for ns := range db.namespaces.all() {
		if held := db.Holds(ns.ID); held != recount[ns.ID] {
			return fmt.Errorf("namespace %q holds %+v, and a recount gives %+v", ns.Name, held, recount[ns.ID])
		}
	}
	return nil
}

func (db *db) aclOwners() (owners []model.NamespaceID) {
	for p := range db.Policies() {
		owners = append(owners, p.Owner)
	}
	for r := range db.Roles() {
		owners = append(owners, r.Owner)
	}
	for m := range db.AuthMethods() {
		owners = append(owners, m.Owner)
	}
	for r := range db.BindingRules(model.ID{}) {
		owners = append(owners, r.Owner)
	}
	for t := range db.tokens.all() {
		owners = append(owners, t.Scope)
	}
	return owners
}

func (db *db) auditJob(record *JobRecord) error {
	recount := &JobRecord{Job: record.Job}
	for a := range db.JobAllocs(record.Job) {
		recount.count(nil, a)
	}
	for e := range db.JobEvals(record.Job) {
		recount.OpenEvals += model.OneIf(e.Status.Open())
	}
	have := [...]int{record.Live, record.Unsettled, record.OpenEvals}
	if want := [...]int{recount.Live, recount.Unsettled, recount.OpenEvals}; have != want || record.Status != recount.status() {
		return fmt.Errorf("it is %s with totals %v, and a recount gives %s with %v", record.Status, have, recount.status(), want)
	}
	for _, g := range record.Groups {
		for status, counted := range recount.group(g.Name).ByStatus {
			if !model.AllocStatus(status).Terminal() && g.ByStatus[status] != counted {
				return fmt.Errorf("group %s has %d %s, and a recount gives %d", g.Name, g.ByStatus[status], model.AllocStatus(status), counted)
			}
		}
	}
	return nil
}
