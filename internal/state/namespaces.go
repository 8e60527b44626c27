package state

import (
	"cmp"
	"slices"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// These commands trust package tenancy for all that rests on namespaces and ACLs
// alone, since their Act refuses them if those have changed. They check the rest.

var errNoNamespace = refusal.NotFound.Errorf("namespace not found")

func (db *db) newNamespaceID() model.NamespaceID { return model.NamespaceID(db.Index) }

// PutNamespace creates or changes the namespace of that name. Its ID and Path are filled in.
type PutNamespace struct {
	Act
	Namespace namespace.Namespace
}

func (c *PutNamespace) apply(db *db) error {
	now, at := &c.Namespace, db.Locate(c.Namespace.Name)
	now.ID, now.Name, now.Path, now.ModifyIndex = at.ID, at.Name, slices.Clone(at.Path), db.Index
	if at.ID != 0 {
		db.putNamespace(at, now)
		if now.Limits.MaxTokenTTL != at.Limits.MaxTokenTTL {
			db.shortenTokens(now)
		}
		return nil
	}
	if len(at.Path) > 1 && at.Parent() == 0 {
		return refusal.Invalid.Errorf("the parent of namespace %q does not exist: create it first, or use -parents", at.Name)
	}
	if err := db.checkCaps(at.Parent(), oneNamespace); err != nil {
		return err
	}
	now.ID = db.newNamespaceID()
	now.Path[len(now.Path)-1] = now.ID
	for i, root := range now.Limits.Sharing.MayEvict {
		now.Limits.Sharing.MayEvict[i] = cmp.Or(root, now.ID) // 0 stands for itself
	}
	db.putNamespace(nil, now)
	db.bindNames()
	return nil
}

// shortenTokens makes the tokens scoped in a subtree keep to its max_token_ttl.
func (db *db) shortenTokens(root *namespace.Namespace) {
	for _, t := range slices.Collect(db.tokens.all()) {
		if t.Scope == 0 || !acl.OwnedWithin(&db.Snapshot, t.Scope, root.ID) {
			continue
		}
		ttl, _ := db.Chain(db.Namespace(t.Scope)).MaxTokenTTL()
		if latest := t.CreateTime.Add(ttl); ttl > 0 && (t.Expires == 0 || t.Expires > latest) {
			now := *t
			now.Expires = latest
			db.writeToken(&now)
		}
	}
}

// bindNames ties the cluster's rules that were written before their namespace existed
// to the one that has just taken the name, and so to no later one.
func (db *db) bindNames() {
	for _, policy := range slices.Collect(db.policies.ownedBy(0)) {
		var now *acl.Policy
		for i, rule := range policy.Rules.Namespaces {
			if ns := db.namespaceNames.get(rule.Pattern); rule.Namespace == 0 && ns != nil {
				if now == nil {
					now = new(*policy)
					now.Rules.Namespaces = slices.Clone(policy.Rules.Namespaces)
				}
				now.Rules.Namespaces[i].Namespace = ns.ID
			}
		}
		if now != nil {
			db.policies.put(db, policy, now)
		}
	}
}

// MoveNamespace re-homes a subtree, and leaves its old name as an alias.
type MoveNamespace struct {
	Act
	ID      model.NamespaceID
	Parent  model.NamespaceID // 0: the top
	Segment string
}

// Moved returns what the rows of a subtree become, its root's first.
func (c *MoveNamespace) Moved(s *Snapshot) (moved []*namespace.Namespace) {
	root, to := s.Namespace(c.ID), s.Namespace(c.Parent).Child(c.Segment)
	for ns := range s.Subtree(root) {
		now := *ns
		now.Name = to.Name + strings.TrimPrefix(ns.Name, root.Name)
		now.Path = slices.Concat(to.Path[:len(to.Path)-1], ns.Path[len(root.Path)-1:])
		moved = append(moved, &now)
	}
	if c.Parent != 0 {
		moved[0].Limits.Caps = namespace.Tally{} // its new top's apply
	}
	return moved
}

// Check says why the subtree does not fit under its new parent's caps.
func (c *MoveNamespace) Check(s *Snapshot) error {
	root, parent := s.Namespace(c.ID), s.Namespace(c.Parent)
	switch {
	case root == nil || c.Parent != 0 && parent == nil:
		return errNoNamespace
	case parent == nil || parent.Path[0] == root.Path[0]:
		return nil
	}
	return s.checkCaps(c.Parent, s.Holds(c.ID))
}

func (c *MoveNamespace) apply(db *db) error {
	if err := c.Check(&db.Snapshot); err != nil {
		return err
	}
	root, moved := db.Namespace(c.ID), c.Moved(&db.Snapshot)
	db.addToTally(root.Parent(), -1, db.Holds(c.ID))
	db.addToTally(c.Parent, 1, db.Holds(c.ID))
	for _, now := range moved {
		now.ModifyIndex = db.Index
		db.putNamespace(db.Namespace(now.ID), now)
	}
	_, segment := namespace.Split(root.Name)
	alias := &namespace.Alias{Parent: root.Parent(), Segment: segment, Target: c.ID}
	db.putAlias(aliasKey(alias), alias)
	db.putAlias(childKey{c.Parent, c.Segment}, nil) // if it moves back
	db.bindNames()
	db.shortenTokens(moved[0])
	return nil
}

// Unalias frees the old name of a moved namespace.
type Unalias struct {
	Act
	Parent  model.NamespaceID
	Segment string
}

func (c *Unalias) apply(db *db) error {
	db.putAlias(childKey{c.Parent, c.Segment}, nil)
	return nil
}

// DeleteNamespace deletes a subtree whose jobs are all dead, with their history and the ACL objects that it owns.
type DeleteNamespace struct {
	Act
	ID model.NamespaceID
	// Recursive allows there to be namespaces below it, and ACL objects.
	Recursive bool
	// Variables allows there to be variables.
	Variables bool `codec:",omitempty"`
}

func (c *DeleteNamespace) check(db *db, root *namespace.Namespace) error {
	if root.ID == model.DefaultNamespace {
		return refusal.Invalid.Errorf("the default namespace cannot be deleted")
	}
	for ns := range db.Subtree(root) {
		if ns != root && !c.Recursive {
			return refusal.Conflict.Errorf("namespace %q has namespaces below it, such as %q: delete them first, or use -recursive", root.Name, ns.Name)
		}
		for record := range db.NamespaceJobs(model.JobKey{Namespace: ns.ID}) {
			if record.Status != JobDead {
				return refusal.Conflict.Errorf("namespace %q has non-terminal jobs: stop them first", ns.Name)
			}
		}
		for range db.NamespaceVariables(model.VariableKey{Namespace: ns.ID}) {
			if !c.Variables {
				return refusal.Conflict.Errorf("namespace %q has variables: purge them first, or use -recursive with the right to destroy them all", ns.Name)
			}
		}
	}
	if owned := db.Holds(c.ID).ACLObjects; owned > 0 && !c.Recursive {
		return refusal.Conflict.Errorf("namespace %q has %d policies, roles, auth methods, binding rules or scoped tokens: delete them first, or use -recursive", root.Name, owned)
	}
	return nil
}

func (c *DeleteNamespace) apply(db *db) error {
	root := db.Namespace(c.ID)
	if root == nil {
		return errNoNamespace
	}
	if err := c.check(db, root); err != nil {
		return err
	}
	subtree, going := slices.Collect(db.Subtree(root)), map[model.NamespaceID]bool{}
	held := db.Holds(c.ID)
	for _, ns := range subtree {
		going[ns.ID] = true
		db.putNamespace(ns, nil) // first, so that what follows finds no tally to change
	}
	db.addToTally(root.Parent(), -1, held)
	for _, ns := range subtree {
		db.deleteWorkOf(ns.ID)
	}
	db.deleteOwned(going, held.ACLObjects > 0)
	return nil
}

func (db *db) deleteWorkOf(id model.NamespaceID) {
	for _, v := range slices.Collect(db.NamespaceVariables(model.VariableKey{Namespace: id})) {
		db.putVariable(v, nil)
	}
	for _, record := range slices.Collect(db.NamespaceJobs(model.JobKey{Namespace: id})) {
		db.putJob(record, nil)
	}
	for _, a := range slices.Collect(db.NamespaceAllocs(id, 0, model.ID{})) {
		db.putAlloc(a, nil)
	}
	for _, e := range slices.Collect(db.evals.byJob.from(memberKey{namespace: id}, func(k memberKey) bool { return k.namespace == id })) {
		db.putEval(e, nil)
	}
}

func (db *db) deleteOwned(going map[model.NamespaceID]bool, anyACLs bool) {
	for _, alias := range slices.Collect(db.Aliases()) {
		if going[alias.Parent] || going[alias.Target] {
			db.putAlias(aliasKey(alias), nil)
		}
	}
	if !anyACLs {
		return
	}
	for id := range going {
		db.policies.deleteOwnedBy(db, id)
		db.roles.deleteOwnedBy(db, id)
		db.methods.deleteOwnedBy(db, id)
	}
	db.deleteIssued(func(t *acl.Token) bool { return going[t.Scope] }, func(r *acl.BindingRule) bool { return going[r.Owner] })
}
