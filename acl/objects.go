package acl

import (
	"crypto/sha256"
	"time"

	"drover/internal/model"
)

// AnonymousPolicy names the cluster's policy that applies to requests with no token.
const AnonymousPolicy = "anonymous"

// Object is what policies, roles and auth methods share. Its whole name is its
// owner's and its own, so a move renames it without touching it. Others refer to
// it by ID, so one made later under the same name inherits nothing.
type Object struct {
	ID          model.ID
	Owner       model.NamespaceID // 0: the cluster
	Name        string            // the last segment
	Description string
	CreateIndex uint64
	ModifyIndex uint64
}

// Head returns o, for code that serves every kind.
func (o *Object) Head() *Object { return o }

// Policy is rights.
type Policy struct {
	Object
	Text  string // as written
	Rules Rules
	Tasks *Tasks `codec:",omitempty"` // that it is attached to, by Nomad's JobACL

	cut model.NamespaceID // in a workload's copy: the subtree outside which it says nothing
}

// Rules is a policy's text, parsed, with every shorthand spelled out.
type Rules struct {
	Namespaces  []Rule
	Pools       []Rule
	HostVolumes []Rule
	Cluster     Set
	ClusterDeny Set
}

// Rule is one namespace, node_pool or host_volume block.
type Rule struct {
	Pattern string // a name, or a glob, whose * stays within one segment
	// Namespace is what Pattern named when the policy was written. The rule follows
	// that namespace when it moves and grants nothing once it is deleted, though a
	// deny goes on holding for the name too. It is 0 for a glob, and for a name that
	// did not exist: that one matches by name, and is tied to the first namespace to take it.
	Namespace model.NamespaceID
	Grant     Set
	Deny      bool
	Variables []PathRule // unless it is just the path *, which is in Grant
}

// PathRule is one path block of a rule's variables.
type PathRule struct {
	Path  string
	Grant Set // of the four variables permissions
	Deny  bool
}

// Role is a named set of policies.
type Role struct {
	Object
	Policies []model.ID
}

// SecretHash is all that is stored of a secret. Secrets are random, so a plain hash will do.
type SecretHash = [sha256.Size]byte

// HashSecret hashes a token's secret.
func HashSecret(secret string) SecretHash { return sha256.Sum256([]byte(secret)) }

// Issuance records on whose authority a token, auth method or binding rule exists.
type Issuance struct {
	Issuer model.ID // a token's accessor; zero for a bootstrap or a login
	// Lineage is the issuer and those before it, so that deleting one in between does not cut the line.
	Lineage []model.ID
	// ManageUntil is when a delegate's authority ends, or 0. After that, what it
	// issued manages nothing, whatever its policies have come to say.
	ManageUntil model.Time
}

// Token is a credential of the HTTP API.
type Token struct {
	Accessor   model.ID
	SecretHash SecretHash
	Name       string
	Management bool
	Global     bool              // Nomad's clients show it; with one region it makes no difference
	Scope      model.NamespaceID // its rights are cut down to this subtree; 0: they are not
	Policies   []model.ID
	Awaited    []string // the names of policies that the cluster does not have yet
	Roles      []model.ID
	Method     model.ID // the auth method of a login
	Issuance

	Expires     model.Time // 0: never
	CreateTime  model.Time
	CreateIndex uint64
	ModifyIndex uint64
}

// Expired reports whether the token's time is up.
func (t *Token) Expired(now model.Time) bool { return t.Expires != 0 && now >= t.Expires }

// OneTimeToken can be exchanged once for a token.
type OneTimeToken struct {
	SecretHash SecretHash
	Accessor   model.ID
	Sealed     []byte // the token's secret, under a key made from the one-time secret
	Expires    model.Time
}

// AuthMethod turns an identity provider's word into tokens.
type AuthMethod struct {
	Object
	Issuance
	Type            string // OIDC or JWT
	Default         bool
	Global          bool
	MaxTokenTTL     time.Duration
	TokenNameFormat string
	Config          MethodConfig
	// Delegated means that no management token wrote it, so its URLs must be on allowed hosts.
	Delegated bool

	CreateTime model.Time
	ModifyTime model.Time
}

// BindType says what a binding rule gives.
type BindType string

// The bind types.
const (
	BindRole       BindType = "role"
	BindPolicy     BindType = "policy"
	BindManagement BindType = "management"
)

// BindingRule gives a role or policy to the logins whose claims match its selector.
type BindingRule struct {
	ID          model.ID
	Method      model.ID
	Owner       model.NamespaceID // its method's
	Description string
	Selector    string
	Type        BindType
	Name        string   // as written; it may hold ${value.CLAIM}
	Target      model.ID // what Name named when written; zero if it is looked up at each login
	OwnerName   string   // what Owner was called when Name was written, so that a template follows its moves
	Issuance

	CreateTime  model.Time
	ModifyTime  model.Time
	CreateIndex uint64
	ModifyIndex uint64
}

// AuditRecord is one change to ACLs, namespaces or pools.
type AuditRecord struct {
	Index     uint64
	Time      model.Time
	Actor     model.ID // a token's accessor; zero if there was none
	ActorName string
	Action    string // such as policy.write
	Object    string // its name at the time
	Detail    string
	// Namespace and Path say where it happened, as the tree then was. A move has both paths.
	Namespace string
	Path      []model.NamespaceID
}
