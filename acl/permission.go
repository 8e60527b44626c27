// Package acl says who may do what: the policy language, how a token's rights are
// worked out, and the check that no one grants what they do not hold. It knows
// nothing of storage or HTTP.
package acl

import (
	"iter"
	"slices"
	"strings"
)

// Permission is one right. Stored policies hold these numbers, so each kind only grows at its end.
type Permission uint8

// Permissions that are held in a namespace. Those of Nomad's that no route asks
// for are known by name alone (see names).
const (
	ListJobs Permission = iota
	ParseJob
	ReadJob
	SubmitJob
	RegisterJob
	PlanJob
	DeregisterJob
	PurgeJob
	GCAllocation
	ReadLogs
	ReadFS
	AllocLifecycle
	ManageNamespaces
	ManagePolicies
	ManageRoles
	ManageTokens
	ManageAuth
	ReadUsage
	ReadAudit
	// These four are held path by path: see VariableRights. In a Rule's Grant they stand for the path *.
	ReadVariables
	ListVariables
	WriteVariables
	DestroyVariables
	DispatchJob
	ScaleJob
	RevertJob
	EvaluateJob
	TagJobVersion
	StableJob
	ForcePeriodicJob
	FailDeployment
	PauseDeployment
	PromoteDeployment
	UnblockDeployment
	CancelDeployment
	SetAllocHealthDeployment
	PauseAllocation
	DeleteServiceRegistration
	AllocExec
	AllocNodeExec
	ListScalingPolicies
	ReadScalingPolicy
	ReadJobScaling
)

// ReadServices is what a task's identity holds in its own namespace. read-job does as well.
const ReadServices = ReadPool - 2

// Permissions that are held on a node pool or a host volume.
const (
	ReadPool Permission = 80 + iota
	WritePool
	DeletePool
	ScalePool
	ManageJoinTokens
	MountReadOnly
	MountReadWrite
)

// Permissions that are held on the cluster.
const (
	ReadNode Permission = 96 + iota
	WriteNode
	ReadAgent
	WriteAgent
	ReadOperator
	ManageRaft
	ConfigureScheduler
	SaveSnapshot
	CollectGarbage
	ReadKeyring
	RotateKeyring
	DeleteKeyring
	ReadLicense
	ManageAllNamespaces // at the top too; its holder is a cluster admin
	ManageAllACLs       // those that the cluster owns too
	ReadAllAudit
	ReadQuota
	WriteQuota
	ListPlugins
	ReadPlugin
	WritePlugin
	ReadSentinel
	SubmitSentinel
	DeleteSentinel
)

// These are what a route may ask for beyond what a policy can give.
const (
	Public     Permission = 255 // nothing
	Management Permission = 254 // a management token
	Known      Permission = 253 // any token, or an anonymous policy
)

// names has what a policy calls each permission. Outside a namespace it is BLOCK:CAPABILITY.
var names = func() (all [256]string) {
	copy(all[:], []string{
		"list-jobs", "parse-job", "read-job", "submit-job", "register-job", "plan-job", "deregister-job", "purge-job",
		"gc-allocation", "read-logs", "read-fs", "alloc-lifecycle", "manage-namespaces", "manage-policies", "manage-roles",
		"manage-tokens", "manage-auth", "read-usage", "read-audit",
		"variables:read", "variables:list", "variables:write", "variables:destroy",
		"dispatch-job", "scale-job", "revert-job", "evaluate-job", "tag-job-version", "stable-job", "force-periodic-job",
		"fail-deployment", "pause-deployment", "promote-deployment", "unblock-deployment", "cancel-deployment",
		"set-alloc-health-deployment", "pause-allocation", "delete-service-registration", "alloc-exec", "alloc-node-exec",
		"list-scaling-policies", "read-scaling-policy", "read-job-scaling", "submit-recommendation", "sentinel-override",
		"csi-register-plugin", "csi-write-volume", "csi-read-volume", "csi-list-volume", "csi-mount-volume",
		"host-volume-create", "host-volume-register", "host-volume-read", "host-volume-write", "host-volume-delete",
	})
	copy(all[ReadPool:], []string{
		"node_pool:read", "node_pool:write", "node_pool:delete", "node_pool:scale", "node_pool:join-tokens",
		"host_volume:mount-readonly", "host_volume:mount-readwrite",
	})
	copy(all[ReadNode:], []string{
		"node:read", "node:write", "agent:read", "agent:write", "operator:read", "operator:raft-peers",
		"operator:scheduler-config", "operator:snapshot-save", "operator:gc", "operator:keyring-read",
		"operator:keyring-rotate", "operator:keyring-delete", "operator:license-read", "operator:manage-namespaces",
		"operator:manage-acls", "operator:read-audit", "quota:read", "quota:write", "plugin:list", "plugin:read",
		"plugin:write", "sentinel:read", "sentinel:submit", "sentinel:delete",
	})
	all[ReadServices] = "read-services"
	all[Public], all[Management], all[Known] = "public", "a management token", "a token"
	return all
}()

func (p Permission) String() string { return names[p] }

// ParsePermission finds a permission that a policy can give by its name.
func ParsePermission(name string) (Permission, bool) {
	i := slices.Index(names[:setSize], name)
	return Permission(i), i >= 0 && name != ""
}

// InNamespace reports whether p is held per namespace.
func (p Permission) InNamespace() bool { return p < ReadPool }

// OnPool reports whether p is held per node pool.
func (p Permission) OnPool() bool { return ReadPool <= p && p <= ManageJoinTokens }

const setSize = 128

// Set is some permissions.
type Set [2]uint64

var (
	// Admin is everything in a namespace, and what later releases add there.
	Admin = span(0, ReadPool)

	everyPoolRight = span(ReadPool, ReadNode)
	manageACLs     = SetOf(ManagePolicies, ManageRoles, ManageTokens, ManageAuth)
	manage         = manageACLs.Or(SetOf(ManageNamespaces, ManageAllNamespaces, ManageAllACLs))
)

func span(first, end Permission) (s Set) {
	for p := first; p < end; p++ {
		s = s.Or(SetOf(p))
	}
	return s
}

// SetOf collects permissions.
func SetOf(permissions ...Permission) (s Set) {
	for _, p := range permissions {
		s[p/64] |= 1 << (p % 64)
	}
	return s
}

// Has reports whether p is in s.
func (s Set) Has(p Permission) bool { return p < setSize && s[p/64]&(1<<(p%64)) != 0 }

// isAdmin tests the last bit of Admin, which nothing else gives.
func (s Set) isAdmin() bool { return s.Has(ReadPool - 1) }

// Or returns what is in either.
func (s Set) Or(o Set) Set { return Set{s[0] | o[0], s[1] | o[1]} }

// And returns what is in both.
func (s Set) And(o Set) Set { return Set{s[0] & o[0], s[1] & o[1]} }

// Without returns what is in s and not in o.
func (s Set) Without(o Set) Set { return Set{s[0] &^ o[0], s[1] &^ o[1]} }

// Empty reports whether s has nothing.
func (s Set) Empty() bool { return s == Set{} }

// All yields the permissions of s that have names.
func (s Set) All() iter.Seq[Permission] {
	return func(yield func(Permission) bool) {
		for p := range Permission(setSize) {
			if s.Has(p) && names[p] != "" && !yield(p) {
				return
			}
		}
	}
}

// String names s for an error message, briefly.
func (s Set) String() string {
	const most = 4
	var words []string
	for p := range s.All() {
		words = append(words, p.String())
	}
	switch {
	case s.isAdmin():
		return `every capability (policy = "admin")`
	case len(words) > most:
		return strings.Join(words[:most], ", ") + " and more"
	}
	return strings.Join(words, ", ")
}

// everywhere returns what cluster permissions give in every namespace.
func (s Set) everywhere() (implied Set) {
	if s.Has(ManageAllNamespaces) {
		implied = implied.Or(SetOf(ManageNamespaces))
	}
	if s.Has(ManageAllACLs) {
		implied = implied.Or(manageACLs)
	}
	if s.Has(ReadAllAudit) {
		implied = implied.Or(SetOf(ReadAudit))
	}
	return implied
}
