package state

import (
	"iter"
	"math"
	"slices"

	"drover/acl"
	"drover/internal/model"
)

// access is the ACL system's tables.
type access struct {
	policies      catalogue[acl.Policy, *acl.Policy]
	roles         catalogue[acl.Role, *acl.Role]
	methods       catalogue[acl.AuthMethod, *acl.AuthMethod]
	bindingRules  index[model.ID, acl.BindingRule]
	tokens        index[model.ID, acl.Token]
	tokenSecrets  memoised[acl.SecretHash, acl.Token]
	oneTimeTokens index[model.ID, acl.OneTimeToken]
	audit         index[uint64, acl.AuditRecord]
	jobPolicies   index[memberKey, acl.Policy] // by the namespace of their Tasks
}

// byHash reads a hash as two IDs, which compare fast.
func byHash(a, b entry[acl.SecretHash, acl.Token]) bool {
	const half = len(model.ID{})
	if first, other := model.ID(a.key[:half]), model.ID(b.key[:half]); first != other {
		return first.Less(other)
	}
	return model.ID(a.key[half:]).Less(model.ID(b.key[half:]))
}

func emptyAccess() access {
	return access{
		newCatalogue[acl.Policy](Policies), newCatalogue[acl.Role](Roles), newCatalogue[acl.AuthMethod](AuthMethods),
		newIndex(byID[acl.BindingRule]), newIndex(byID[acl.Token]), memoised[acl.SecretHash, acl.Token]{index: newIndex(byHash)},
		newIndex(byID[acl.OneTimeToken]), newIndex(byValue[uint64, acl.AuditRecord]), newIndex(byMember[acl.Policy]),
	}
}

func (a *access) freeze() access {
	return access{
		a.policies.freeze(), a.roles.freeze(), a.methods.freeze(), a.bindingRules.freeze(),
		a.tokens.freeze(), a.tokenSecrets.freeze(), a.oneTimeTokens.freeze(), a.audit.freeze(), a.jobPolicies.freeze(),
	}
}

type object[T any] interface {
	*T
	Head() *acl.Object
}

// catalogue holds one kind of owned object.
type catalogue[T any, P object[T]] struct {
	table  Table
	byID   memoised[model.ID, T]
	byName index[childKey, T]
}

func newCatalogue[T any, P object[T]](table Table) catalogue[T, P] {
	return catalogue[T, P]{table, memoised[model.ID, T]{index: newIndex(byID[T])}, newIndex(byChild[T])}
}

func (c *catalogue[T, P]) freeze() catalogue[T, P] {
	return catalogue[T, P]{c.table, c.byID.freeze(), c.byName.freeze()}
}

func (c *catalogue[T, P]) ownedBy(owner model.NamespaceID) iter.Seq[*T] {
	return c.byName.from(childKey{parent: owner}, func(k childKey) bool { return k.parent == owner })
}

func (c *catalogue[T, P]) put(db *db, was, now *T) {
	db.changed[c.table], db.Cluster.RightsIndex = db.Index, db.Index
	if was != nil {
		head := P(was).Head()
		c.byName.set(childKey{head.Owner, head.Name}, nil)
	}
	head := P(Change[T]{was, now}.Row()).Head()
	c.byID.set(head.ID, now)
	c.byName.set(childKey{head.Owner, head.Name}, now)
	db.addToTally(head.Owner, model.OneIf(now != nil)-model.OneIf(was != nil), oneACLObject)
	if change, ok := any(Change[T]{was, now}).(Change[acl.Policy]); ok {
		db.indexJobPolicy(change)
	}
}

func (db *db) indexJobPolicy(c Change[acl.Policy]) {
	if c.Old != nil && c.Old.Tasks != nil {
		db.jobPolicies.set(memberKey{namespace: c.Old.Tasks.Namespace, id: c.Old.ID}, nil)
	}
	if c.New != nil && c.New.Tasks != nil {
		db.jobPolicies.set(memberKey{namespace: c.New.Tasks.Namespace, id: c.New.ID}, c.New)
	}
}

// write stores an object that is new or changed, if its owner's caps allow.
func (c *catalogue[T, P]) write(db *db, now *T) error {
	head := P(now).Head()
	head.CreateIndex, head.ModifyIndex = db.Index, db.Index
	was := c.byID.get(head.ID)
	if was != nil {
		head.CreateIndex = P(was).Head().CreateIndex
	} else if err := db.checkCaps(head.Owner, oneACLObject); err != nil {
		return err
	}
	c.put(db, was, now)
	return nil
}

func (c *catalogue[T, P]) delete(db *db, id model.ID) {
	if was := c.byID.get(id); was != nil {
		c.put(db, was, nil)
	}
}

func (c *catalogue[T, P]) deleteOwnedBy(db *db, owner model.NamespaceID) {
	for _, was := range slices.Collect(c.ownedBy(owner)) {
		c.put(db, was, nil)
	}
}

// Policy finds a policy by ID.
func (a *access) Policy(id model.ID) *acl.Policy {
	return a.policies.byID.find(id, id[:], func(p *acl.Policy) bool { return p.ID == id })
}

// PolicyNamed finds a policy by its owner and the last segment of its name.
func (a *access) PolicyNamed(owner model.NamespaceID, name string) *acl.Policy {
	return a.policies.byName.get(childKey{owner, name})
}

// Policies lists policies by owner's ID, then name.
func (a *access) Policies() iter.Seq[*acl.Policy] { return a.policies.byName.all() }

// JobPolicies lists the policies that name the tasks they are attached to.
func (a *access) JobPolicies() iter.Seq[*acl.Policy] { return a.jobPolicies.all() }

// JobPoliciesIn lists those of JobPolicies that name tasks of one namespace.
func (a *access) JobPoliciesIn(ns model.NamespaceID) iter.Seq[*acl.Policy] {
	return a.jobPolicies.from(memberKey{namespace: ns}, func(k memberKey) bool { return k.namespace == ns })
}

// Role finds a role by ID.
func (a *access) Role(id model.ID) *acl.Role {
	return a.roles.byID.find(id, id[:], func(r *acl.Role) bool { return r.ID == id })
}

// RoleNamed finds a role by its owner and the last segment of its name.
func (a *access) RoleNamed(owner model.NamespaceID, name string) *acl.Role {
	return a.roles.byName.get(childKey{owner, name})
}

// Roles lists roles by owner's ID, then name.
func (a *access) Roles() iter.Seq[*acl.Role] { return a.roles.byName.all() }

// AuthMethod finds an auth method by ID.
func (a *access) AuthMethod(id model.ID) *acl.AuthMethod { return a.methods.byID.get(id) }

// AuthMethodNamed finds an auth method by its owner and the last segment of its name.
func (a *access) AuthMethodNamed(owner model.NamespaceID, name string) *acl.AuthMethod {
	return a.methods.byName.get(childKey{owner, name})
}

// AuthMethods lists auth methods by owner's ID, then name.
func (a *access) AuthMethods() iter.Seq[*acl.AuthMethod] { return a.methods.byName.all() }

// BindingRule finds a binding rule.
func (a *access) BindingRule(id model.ID) *acl.BindingRule { return a.bindingRules.get(id) }

// BindingRules lists binding rules by ID.
func (a *access) BindingRules(from model.ID) iter.Seq[*acl.BindingRule] {
	return a.bindingRules.from(from, nil)
}

// Token finds a token by its secret. It may have expired.
func (a *access) Token(secret string) *acl.Token {
	hash := acl.HashSecret(secret)
	return a.tokenSecrets.find(hash, hash[:], func(t *acl.Token) bool { return t.SecretHash == hash })
}

// TokenByAccessor finds a token. It may have expired.
func (a *access) TokenByAccessor(id model.ID) *acl.Token { return a.tokens.get(id) }

// Tokens lists tokens by accessor.
func (a *access) Tokens(from model.ID) iter.Seq[*acl.Token] { return a.tokens.from(from, nil) }

// Awaiting lists the tokens that name a policy of the cluster's which does not exist yet.
func (a *access) Awaiting(policy string) iter.Seq[*acl.Token] {
	return func(yield func(*acl.Token) bool) {
		for t := range a.tokens.all() {
			if slices.Contains(t.Awaited, policy) && !yield(t) {
				return
			}
		}
	}
}

func oneTimeID(hash acl.SecretHash) model.ID { return model.ID(hash[:len(model.ID{})]) }

// OneTimeToken finds a one-time token by its secret. It may have expired.
func (a *access) OneTimeToken(secret string) *acl.OneTimeToken {
	hash := acl.HashSecret(secret)
	if t := a.oneTimeTokens.get(oneTimeID(hash)); t != nil && t.SecretHash == hash {
		return t
	}
	return nil
}

// AuditTrail lists audit records from an index back, or with 0 from the newest.
func (a *access) AuditTrail(from uint64) iter.Seq[*acl.AuditRecord] {
	if from == 0 {
		from = math.MaxUint64
	}
	return a.audit.downFrom(from)
}

func (db *db) putToken(was, now *acl.Token) {
	row := Change[acl.Token]{was, now}.Row()
	// A new token changes no one's rights, but one that awaits a policy changes what writing that grants.
	if db.changed[Tokens] = db.Index; was != nil || len(row.Awaited) > 0 {
		db.Cluster.RightsIndex = db.Index
	}
	db.tokens.set(row.Accessor, now)
	db.tokenSecrets.set(row.SecretHash, now)
	db.addToTally(row.Scope, model.OneIf(now != nil)-model.OneIf(was != nil), oneACLObject)
}

func (db *db) writeToken(now *acl.Token) {
	was := db.TokenByAccessor(now.Accessor)
	if now.ModifyIndex = db.Index; was == nil {
		now.CreateIndex, now.CreateTime = db.Index, db.Time
	}
	db.putToken(was, now)
}

func (db *db) putBindingRule(was, now *acl.BindingRule) {
	row := Change[acl.BindingRule]{was, now}.Row()
	db.changed[BindingRules], db.Cluster.RightsIndex = db.Index, db.Index
	db.bindingRules.set(row.ID, now)
	db.addToTally(row.Owner, model.OneIf(now != nil)-model.OneIf(was != nil), oneACLObject)
}
