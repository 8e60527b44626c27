// Package state is the replicated state of a cluster: typed copy-on-write
// B-trees, the commands that change them, and their stored formats.
//
// Applying a command reads no clock and makes no ID, so every server that
// applies the same log holds the same state. A command checks everything before
// it writes anything: one that is refused changes nothing.
package state

import (
	"iter"

	"drover/internal/model"
	"drover/nodepool"
)

// Table names a kind of row.
type Table uint8

// The tables. Snapshots store these numbers, so add only at the end.
const (
	Namespaces Table = iota + 1
	Pools
	Nodes
	Jobs
	Allocs
	Evals
	JoinTokens
	Credentials
	Tokens
	Aliases
	Policies
	Roles
	AuthMethods
	BindingRules
	OneTimeTokens
	Audit
	Deployments
	Services
	Variables
	RootKeys
	Usage
	Operations
	Machines
	tableCount
)

// Cluster is what a cluster has one of.
type Cluster struct {
	// Authority is the CA that signs nodes, sealed with a key that no snapshot holds.
	Authority []byte
	// BootstrapIndex is where ACLs were bootstrapped, or 0.
	BootstrapIndex uint64
	// RightsIndex is the last entry that could have changed what an existing token may do.
	RightsIndex uint64
	Scheduler   *SchedulerConfig `codec:",omitempty"` // nil until it is set
	Autopilot   *Autopilot       `codec:",omitempty"` // likewise
	// UsageSince is when the usage ledger was opened, or 0.
	UsageSince  model.Time   `codec:",omitempty"`
	Successions []Succession `codec:",omitempty"`
	// Shapes is what the machines of the pools that autoscale were last like.
	Shapes map[model.PoolID]*nodepool.Shape `codec:",omitempty"`
}

// Snapshot is the whole state at one index. It never changes, and neither may
// the rows it returns. A lookup returns nil for what does not exist; a method
// that takes from lists in order, starting there.
type Snapshot struct {
	Index   uint64
	Time    model.Time // of the entry at Index
	Cluster Cluster

	changed   [tableCount]uint64
	simulated int

	tree
	access
	deployments
	services
	secrets
	usageLedger
	operations
	pools       index[model.PoolID, nodepool.Pool]
	poolNames   index[string, nodepool.Pool]
	nodes       index[model.ID, model.Node]
	jobs        index[model.JobKey, JobRecord]
	dispatched  index[childKey, JobRecord] // the children that have an idempotency token
	allocs      members[model.Allocation]
	nodeAllocs  index[residentKey, model.Allocation]
	evals       members[model.Evaluation]
	evalAges    index[ageKey, model.Evaluation]
	joinTokens  index[model.ID, nodepool.JoinToken]
	credentials index[model.ID, nodepool.Credential]
}

func emptySnapshot() Snapshot {
	return Snapshot{
		tree:        emptyTree(),
		access:      emptyAccess(),
		deployments: emptyDeployments(),
		services:    emptyServices(),
		secrets:     emptySecrets(),
		usageLedger: emptyLedger(),
		operations:  emptyOperations(),
		pools:       newIndex(byValue[model.PoolID, nodepool.Pool]),
		poolNames:   newIndex(byValue[string, nodepool.Pool]),
		nodes:       newIndex(byID[model.Node]),
		jobs:        newIndex(byJobKey),
		dispatched:  newIndex(byChild[JobRecord]),
		allocs:      newMembers[model.Allocation](),
		nodeAllocs:  newIndex(byResident),
		evals:       newMembers[model.Evaluation](),
		evalAges:    newIndex(byAge),
		joinTokens:  newIndex(byID[nodepool.JoinToken]),
		credentials: newIndex(byID[nodepool.Credential]),
	}
}

func (s *Snapshot) freeze() *Snapshot {
	c := *s
	c.tree, c.access = s.tree.freeze(), s.access.freeze()
	c.deployments, c.services, c.secrets = s.deployments.freeze(), s.services.freeze(), s.secrets.freeze()
	c.usageLedger, c.operations = s.usageLedger.freeze(), s.operations.freeze()
	c.pools, c.poolNames = s.pools.freeze(), s.poolNames.freeze()
	c.nodes, c.jobs, c.dispatched = s.nodes.freeze(), s.jobs.freeze(), s.dispatched.freeze()
	c.allocs, c.nodeAllocs = s.allocs.freeze(), s.nodeAllocs.freeze()
	c.evals, c.evalAges = s.evals.freeze(), s.evalAges.freeze()
	c.joinTokens, c.credentials = s.joinTokens.freeze(), s.credentials.freeze()
	return &c
}

// TableIndex returns the index of the last change to a table, and at least 1.
func (s *Snapshot) TableIndex(t Table) uint64 { return max(s.changed[t], 1) }

// Pool finds a node pool by ID.
func (s *Snapshot) Pool(id model.PoolID) *nodepool.Pool { return s.pools.get(id) }

// PoolNamed finds a node pool by its name or an alias.
func (s *Snapshot) PoolNamed(name string) *nodepool.Pool {
	if pool := s.poolNames.get(name); pool != nil {
		return pool
	}
	return s.poolAliased(name)
}

// Pools lists node pools by name.
func (s *Snapshot) Pools(from string) iter.Seq[*nodepool.Pool] { return s.poolNames.from(from, nil) }

// Node finds a node.
func (s *Snapshot) Node(id model.ID) *model.Node { return s.nodes.get(id) }

// Nodes lists nodes by ID.
func (s *Snapshot) Nodes(from model.ID) iter.Seq[*model.Node] { return s.nodes.from(from, nil) }

// HasSimulatedNodes reports whether any ready node is simulated.
func (s *Snapshot) HasSimulatedNodes() bool { return s.simulated > 0 }

// Job finds a job.
func (s *Snapshot) Job(key model.JobKey) *JobRecord { return s.jobs.get(key) }

// Jobs lists the jobs of every namespace, by namespace ID and then job ID.
func (s *Snapshot) Jobs(from model.JobKey) iter.Seq[*JobRecord] { return s.jobs.from(from, nil) }

// NamespaceJobs lists the jobs of from's namespace by ID.
func (s *Snapshot) NamespaceJobs(from model.JobKey) iter.Seq[*JobRecord] {
	return s.jobs.from(from, func(k model.JobKey) bool { return k.Namespace == from.Namespace })
}

// RecordOf returns the job that version is a version of, or nil if that was purged.
func (s *Snapshot) RecordOf(version *model.Job) *JobRecord {
	if r := s.Job(version.JobKey); r != nil && r.Job.CreateIndex == version.CreateIndex {
		return r
	}
	return nil
}

// Alloc finds an allocation.
func (s *Snapshot) Alloc(id model.ID) *model.Allocation { return s.allocs.get(id) }

// AllocOn finds an allocation among one node's, which are all that the node speaks for.
func (s *Snapshot) AllocOn(node, id model.ID) *model.Allocation {
	return s.nodeAllocs.get(residentKey{node, id})
}

// Allocs lists allocations by ID.
func (s *Snapshot) Allocs(from model.ID) iter.Seq[*model.Allocation] { return s.allocs.from(from) }

// AllAllocs lists allocations job by job, which is quicker than by ID.
func (s *Snapshot) AllAllocs() iter.Seq[*model.Allocation] { return s.allocs.byJob.all() }

// NamespaceAllocs lists a namespace's allocations, by their job's CreateIndex and then by ID.
func (s *Snapshot) NamespaceAllocs(ns model.NamespaceID, fromJob uint64, from model.ID) iter.Seq[*model.Allocation] {
	return s.allocs.byJob.from(memberKey{ns, fromJob, from}, func(k memberKey) bool { return k.namespace == ns })
}

// JobAllocs lists the allocations of all versions of a job, by ID.
func (s *Snapshot) JobAllocs(job *model.Job) iter.Seq[*model.Allocation] { return s.allocs.of(job) }

// NodeAllocs lists a node's allocations by ID.
func (s *Snapshot) NodeAllocs(node model.ID) iter.Seq[*model.Allocation] {
	return s.nodeAllocs.from(residentKey{node: node}, func(k residentKey) bool { return k.node == node })
}

// Eval finds an evaluation.
func (s *Snapshot) Eval(id model.ID) *model.Evaluation { return s.evals.get(id) }

// Evals lists evaluations by ID.
func (s *Snapshot) Evals(from model.ID) iter.Seq[*model.Evaluation] { return s.evals.from(from) }

// EvalsByAge lists evaluations by CreateIndex and then ID, forwards or backwards.
func (s *Snapshot) EvalsByAge(fromIndex uint64, from model.ID, reverse bool) iter.Seq[*model.Evaluation] {
	if reverse {
		return s.evalAges.downFrom(ageKey{fromIndex, from})
	}
	return s.evalAges.from(ageKey{fromIndex, from}, nil)
}

// JobEvals lists the evaluations of a job, by ID.
func (s *Snapshot) JobEvals(job *model.Job) iter.Seq[*model.Evaluation] { return s.evals.of(job) }

// JoinToken finds a join token.
func (s *Snapshot) JoinToken(id model.ID) *nodepool.JoinToken { return s.joinTokens.get(id) }

// JoinTokens lists join tokens by ID, spent and expired ones too.
func (s *Snapshot) JoinTokens(from model.ID) iter.Seq[*nodepool.JoinToken] {
	return s.joinTokens.from(from, nil)
}

// Credential finds the record of a node's or a simulator's certificate.
func (s *Snapshot) Credential(id model.ID) *nodepool.Credential { return s.credentials.get(id) }
