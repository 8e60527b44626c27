package state

import (
	"slices"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
)

// PutACL creates or changes one ACL object, by its ID. Package tenancy has checked it.
type PutACL struct {
	Act
	Policy       *acl.Policy       `codec:",omitempty"`
	Role         *acl.Role         `codec:",omitempty"`
	Method       *acl.AuthMethod   `codec:",omitempty"`
	BindingRule  *acl.BindingRule  `codec:",omitempty"`
	Token        *acl.Token        `codec:",omitempty"`
	OneTimeToken *acl.OneTimeToken `codec:",omitempty"`
}

func (c *PutACL) apply(db *db) error {
	switch {
	case c.Policy != nil:
		isNew := db.Policy(c.Policy.ID) == nil
		if err := db.policies.write(db, c.Policy); err != nil || !isNew {
			return err
		}
		db.bindAwaited(c.Policy)
		db.attachAwaited(c.Policy)
	case c.Role != nil:
		return db.roles.write(db, c.Role)
	case c.Method != nil:
		c.Method.CreateTime, c.Method.ModifyTime = db.Time, db.Time
		if was := db.AuthMethod(c.Method.ID); was != nil {
			c.Method.CreateTime = was.CreateTime
		}
		return db.methods.write(db, c.Method)
	case c.BindingRule != nil:
		return db.writeBindingRule(c.BindingRule)
	case c.Token != nil:
		if db.TokenByAccessor(c.Token.Accessor) == nil {
			if err := db.checkCaps(c.Token.Scope, oneACLObject); err != nil {
				return err
			}
		}
		db.writeToken(c.Token)
	case c.OneTimeToken != nil:
		// A token has one at a time, which bounds them.
		for _, t := range slices.Collect(db.oneTimeTokens.all()) {
			if t.Accessor == c.OneTimeToken.Accessor {
				db.oneTimeTokens.set(oneTimeID(t.SecretHash), nil)
			}
		}
		db.oneTimeTokens.set(oneTimeID(c.OneTimeToken.SecretHash), c.OneTimeToken)
	}
	return nil
}

func (db *db) writeBindingRule(now *acl.BindingRule) error {
	now.CreateTime, now.ModifyTime, now.CreateIndex, now.ModifyIndex = db.Time, db.Time, db.Index, db.Index
	was := db.BindingRule(now.ID)
	if was != nil {
		now.CreateTime, now.CreateIndex = was.CreateTime, was.CreateIndex
	} else if err := db.checkCaps(now.Owner, oneACLObject); err != nil {
		return err
	}
	db.putBindingRule(was, now)
	return nil
}

// bindAwaited ties the tokens that named a policy of the cluster's
// before it existed to this one, and so to no later one of its name.
func (db *db) bindAwaited(policy *acl.Policy) {
	if policy.Owner != 0 {
		return
	}
	for _, t := range slices.Collect(db.Awaiting(policy.Name)) {
		now := *t
		now.Policies = append(slices.Clip(t.Policies), policy.ID)
		now.Awaited = slices.DeleteFunc(slices.Clone(t.Awaited), func(name string) bool { return name == policy.Name })
		db.writeToken(&now)
	}
}

// AwaitingPolicy lists the namespaces that named a workload policy which an owner is about to make.
func (s *Snapshot) AwaitingPolicy(owner model.NamespaceID, name string) (waiting []*namespace.Namespace) {
	name = s.NameIn(owner, name)
	for ns := range s.Attaching() {
		if ns.Within(owner) && slices.Contains(ns.AwaitedPolicies, name) {
			waiting = append(waiting, ns)
		}
	}
	return waiting
}

// attachAwaited is bindAwaited for namespaces.
func (db *db) attachAwaited(policy *acl.Policy) {
	name := db.NameIn(policy.Owner, policy.Name)
	for _, was := range db.AwaitingPolicy(policy.Owner, policy.Name) {
		now := *was
		now.WorkloadPolicies, now.ModifyIndex = append(slices.Clip(was.WorkloadPolicies), policy.ID), db.Index
		i := slices.Index(was.AwaitedPolicies, name)
		now.AwaitedPolicies = slices.Concat(was.AwaitedPolicies[:i], was.AwaitedPolicies[i+1:]) // nil if empty, as a snapshot reads back
		db.putNamespace(was, &now)
	}
}

// DeleteACL deletes the ACL objects that it names.
type DeleteACL struct {
	Act
	Policy      model.ID
	Role        model.ID
	Method      model.ID // with its binding rules, and the tokens of its logins
	BindingRule model.ID
	Token       model.ID
	// Descendants deletes every token, auth method and binding rule in Token's line too.
	Descendants  bool
	OneTimeToken *acl.SecretHash
}

func (c *DeleteACL) apply(db *db) error {
	if c.OneTimeToken != nil {
		id := oneTimeID(*c.OneTimeToken)
		if db.oneTimeTokens.get(id) == nil { // a racing exchange has spent it
			return refusal.Denied.Errorf("Permission denied: the one-time token is unknown, spent or expired")
		}
		db.oneTimeTokens.set(id, nil)
	}
	db.policies.delete(db, c.Policy)
	db.roles.delete(db, c.Role)
	if was := db.BindingRule(c.BindingRule); was != nil {
		db.putBindingRule(was, nil)
	}
	if was := db.TokenByAccessor(c.Token); was != nil {
		db.putToken(was, nil)
	}
	if c.Method.IsZero() && !c.Descendants {
		return nil
	}

	inLine := func(i acl.Issuance) bool { return c.Descendants && slices.Contains(i.Lineage, c.Token) }
	methods := map[model.ID]bool{}
	for _, m := range slices.Collect(db.AuthMethods()) {
		if m.ID == c.Method || inLine(m.Issuance) {
			methods[m.ID] = true
			db.methods.put(db, m, nil)
		}
	}
	db.deleteIssued(
		func(t *acl.Token) bool { return methods[t.Method] || inLine(t.Issuance) },
		func(r *acl.BindingRule) bool { return methods[r.Method] || inLine(r.Issuance) })
	return nil
}

func (db *db) deleteIssued(token func(*acl.Token) bool, rule func(*acl.BindingRule) bool) {
	for _, t := range slices.Collect(db.tokens.all()) {
		if token(t) {
			db.putToken(t, nil)
		}
	}
	for _, r := range slices.Collect(db.bindingRules.all()) {
		if rule(r) {
			db.putBindingRule(r, nil)
		}
	}
}
