// Package acl says who may do what. It knows nothing of storage or HTTP.
//
// Every route names the Permission it needs. The only token so far is the
// management token, which holds them all; anyone else holds only Public.
package acl

import (
	"crypto/sha256"

	"drover/internal/model"
)

// Permission is a right that a request needs.
type Permission string

// Public needs no token.
const Public Permission = "public"

// Permissions that are held per namespace.
const (
	ReadNamespace  Permission = "read-namespace"
	ListJobs       Permission = "list-jobs"
	ReadJob        Permission = "read-job"
	ParseJob       Permission = "parse-job"
	SubmitJob      Permission = "submit-job"
	ReadLogs       Permission = "read-logs"
	ReadFS         Permission = "read-fs"
	AllocLifecycle Permission = "alloc-lifecycle"
)

// Permissions that are held on the cluster.
const (
	ManageNamespaces Permission = "manage-namespaces"
	ReadNode         Permission = "node:read"
	WriteNode        Permission = "node:write"
	ReadPool         Permission = "node_pool:read"
	WritePool        Permission = "node_pool:write"
	DeletePool       Permission = "node_pool:delete"
	ManageJoinTokens Permission = "node_pool:join-tokens"
	ReadAgent        Permission = "agent:read"
	WriteAgent       Permission = "agent:write"
	ReadOperator     Permission = "operator:read"
	ManageRaft       Permission = "operator:raft"
	SaveSnapshot     Permission = "operator:snapshot-save"
	CollectGarbage   Permission = "operator:gc"
	Management       Permission = "management"
)

// SecretHash is all that is stored of a secret. Secrets are random, so a plain hash will do.
type SecretHash = [sha256.Size]byte

// HashSecret hashes a token's secret.
func HashSecret(secret string) SecretHash { return sha256.Sum256([]byte(secret)) }

// Token is a credential of the HTTP API.
type Token struct {
	Accessor    model.ID
	SecretHash  SecretHash
	Name        string
	Management  bool
	CreateTime  model.Time
	CreateIndex uint64
}

// Caller is who makes a request. The zero Caller is anonymous.
type Caller struct {
	Token *Token
	// Unchecked is every caller of a cluster whose ACLs are off.
	Unchecked bool
}

// Can reports whether the caller holds a permission on the cluster.
func (c Caller) Can(p Permission) bool {
	return p == Public || c.Unchecked || c.Token != nil && c.Token.Management
}

// CanIn reports whether the caller holds a permission in a namespace. What is
// held on the cluster is held in every namespace, and no token holds less.
func (c Caller) CanIn(_ model.NamespaceID, p Permission) bool { return c.Can(p) }
