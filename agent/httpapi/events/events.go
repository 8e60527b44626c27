package events

import (
	"cmp"
	"iter"
	"slices"

	"github.com/hashicorp/nomad/api"

	"drover/agent/httpapi/view"
	"drover/internal/model"
	"drover/internal/state"
	"drover/internal/wire/rest"
	"drover/ledger"
	"drover/namespace"
	"drover/nodepool"
)

// Drover's own topics.
const (
	TopicNamespace api.Topic = "Namespace"
	TopicUsage     api.Topic = "Usage"
	TopicOperation api.Topic = "PoolOperation"
)

// Event is one change to one object.
type Event struct {
	Topic      api.Topic
	Type       string
	Key        string
	Namespace  string
	FilterKeys []string
	Index      uint64
	Payload    Payload

	// Owner is the object's namespace, or 0 if it belongs to the cluster.
	Owner model.NamespaceID `json:"-"`
	// Pool names a node pool, or a node's.
	Pool string `json:"-"`
	// Account is whose usage it tells of. Its name, of that time, is the event's Namespace.
	Account *ledger.Account `json:"-"`
	render  func() (Payload, error)
}

// Payload holds the object as the change left it, or as it was when deleted.
type Payload struct {
	Job        *api.Job           `json:",omitempty"`
	Allocation *api.Allocation    `json:",omitempty"`
	Evaluation *api.Evaluation    `json:",omitempty"`
	Deployment *api.Deployment    `json:",omitempty"`
	Service    *rest.Registration `json:",omitempty"`
	Node       *rest.Node         `json:",omitempty"`
	NodePool   *rest.NodePool     `json:",omitempty"`
	Namespace  *rest.Namespace    `json:",omitempty"`
	Usage      *rest.UsageEvent   `json:",omitempty"`
	Operation  *rest.Operation    `json:",omitempty"`
	Deleted    bool               `json:",omitempty"`
}

// Render fills in the Payload, which is most of an event's cost.
func (e *Event) Render() (err error) {
	e.Payload, err = e.render()
	return err
}

// Events yields the events of the batch in order, without their payloads. meter may be nil.
func (b Batch) Events(meter view.Meter) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		t := teller{view.Of(b.State, meter)}
		for _, entry := range b.Entries {
			for _, c := range entry.Namespaces {
				t.Remember(c.Row())
			}
		}
		for _, entry := range b.Entries {
			emit := func(e *Event) bool {
				e.Index, e.Namespace = entry.Index, cmp.Or(e.Namespace, t.NamespaceName(e.Owner))
				return yield(e)
			}
			more := tell(entry.Namespaces, t.namespace, emit) && tell(entry.Pools, t.pool, emit) && tell(entry.Nodes, t.node, emit) &&
				tell(entry.Jobs, t.job, emit) && tell(entry.Evals, t.eval, emit) &&
				tell(entry.Deployments, t.deployment, emit) && tell(entry.Allocs, t.alloc, emit) && t.services(entry.Allocs, emit) &&
				tell(entry.Usage, usage, emit) && tell(entry.Operations, operation, emit)
			if !more {
				return
			}
		}
	}
}

func tell[T any](changes []T, describe func(T) *Event, emit func(*Event) bool) bool {
	for _, c := range changes {
		if e := describe(c); e != nil && !emit(e) {
			return false
		}
	}
	return true
}

// teller's methods return nil for a change that makes no event.
type teller struct{ *view.View }

func (t teller) job(c state.Change[state.JobRecord]) *Event {
	job := c.Row().Job
	e := &Event{Topic: api.TopicJob, Key: job.ID, Owner: job.Namespace}
	switch {
	case c.New == nil:
		e.Type = "JobDeregistered"
	case c.Old == nil, c.Old.Job != job && !job.Stop:
		e.Type = "JobRegistered"
	case c.Old.Job != job:
		e.Type = "JobDeregistered"
	case c.Old.Status == c.New.Status:
		return nil
	// Nomad names a change of status after what caused it.
	case c.Old.PlanIndex != c.New.PlanIndex:
		e.Type = "PlanResult"
	default:
		e.Type = "AllocationUpdated"
	}
	e.render = func() (Payload, error) {
		out, err := t.JobAsOf(job, c.New)
		return Payload{Job: out, Deleted: c.New == nil}, err
	}
	return e
}

func (t teller) alloc(c state.Change[model.Allocation]) *Event {
	a := c.New
	if a == nil {
		return nil
	}
	e := &Event{Topic: api.TopicAllocation, Type: "AllocationUpdated", Key: a.ID.String(), Owner: a.Job.Namespace, FilterKeys: filterKeys(a.Job.ID, a.Deployment)}
	if c.Old == nil || c.Old.Stop != a.Stop || c.Old.Job != a.Job {
		e.Type = "PlanResult"
	}
	e.render = func() (Payload, error) {
		out, err := t.AllocWithoutJob(a)
		return Payload{Allocation: out}, err
	}
	return e
}

// services tells what changes to allocations did to the catalogue, which leaves out what fails its checks.
func (t teller) services(changes []state.Change[model.Allocation], emit func(*Event) bool) bool {
	for _, c := range changes {
		put, removed := state.ServiceChanges(c.Old, c.New)
		for i, r := range slices.Concat(removed, put) {
			job := r.Alloc.Job
			e := &Event{Topic: api.TopicService, Type: "ServiceRegistration", Key: r.ID(), Owner: job.Namespace, FilterKeys: []string{job.ID, r.Name}}
			if i < len(removed) || !r.Passing {
				e.Type = "ServiceDeregistration"
			}
			e.render = func() (Payload, error) { return Payload{Service: t.Registration(r)}, nil }
			if !emit(e) {
				return false
			}
		}
	}
	return true
}

// filterKeys lets a reader ask for all that belongs to a job or a deployment.
func filterKeys(job string, deployment model.ID) []string {
	if deployment.IsZero() {
		return []string{job}
	}
	return []string{job, deployment.String()}
}

func (t teller) deployment(c state.Change[model.Deployment]) *Event {
	d := c.New
	if d == nil {
		return nil
	}
	e := &Event{Topic: api.TopicDeployment, Key: d.ID.String(), Owner: d.Job.Namespace, FilterKeys: []string{d.Job.ID}}
	someGroup := func(differs func(was, now model.DeploymentGroup) bool) bool {
		return slices.ContainsFunc(d.Groups, func(g model.DeploymentGroup) bool { return differs(*c.Old.Group(g.Name), g) })
	}
	switch {
	case c.Old == nil:
		e.Type = "PlanResult"
	case c.Old.Status != d.Status:
		e.Type = "DeploymentStatusUpdate"
	case someGroup(func(was, now model.DeploymentGroup) bool { return was.Promoted != now.Promoted }):
		e.Type = "DeploymentPromotion"
	case someGroup(func(was, now model.DeploymentGroup) bool { return was.Placed != now.Placed }):
		e.Type = "PlanResult"
	default:
		e.Type = "DeploymentAllocHealth"
	}
	e.render = func() (Payload, error) { return Payload{Deployment: t.Deployment(d)}, nil }
	return e
}

func (t teller) eval(c state.Change[model.Evaluation]) *Event {
	eval := c.New
	if eval == nil {
		return nil
	}
	e := &Event{Topic: api.TopicEvaluation, Type: "EvaluationUpdated", Key: eval.ID.String(), Owner: eval.Job.Namespace, FilterKeys: filterKeys(eval.Job.ID, eval.Deployment)}
	switch {
	case c.Old == nil && eval.Trigger == model.TriggerRegister:
		e.Type = "JobRegistered"
	case c.Old == nil && eval.Trigger == model.TriggerDeregister:
		e.Type = "JobDeregistered"
	}
	e.render = func() (Payload, error) { return Payload{Evaluation: t.Eval(eval)}, nil }
	return e
}

func (t teller) node(c state.Change[model.Node]) *Event {
	e := &Event{Topic: api.TopicNode, Key: c.Row().ID.String(), Pool: t.PoolName(c.Row().Pool)}
	switch was, now := c.Old, c.New; {
	case now == nil:
		e.Type = "NodeDeregistration"
	case was == nil, was.Info != now.Info:
		e.Type = "NodeRegistration"
	case was.Drain != now.Drain:
		e.Type = "NodeDrain"
	case was.Ineligible != now.Ineligible:
		e.Type = "NodeEligibility"
	default:
		e.Type = "NodeStreamEvent"
	}
	e.render = func() (Payload, error) { return Payload{Node: t.Node(c.Row()), Deleted: c.New == nil}, nil }
	return e
}

func (teller) pool(c state.Change[nodepool.Pool]) *Event {
	e := &Event{Topic: api.TopicNodePool, Type: "NodePoolUpserted", Key: c.Row().Name, Pool: c.Row().Name}
	if c.New == nil {
		e.Type = "NodePoolDeleted"
	}
	e.render = func() (Payload, error) { return Payload{NodePool: view.Pool(c.Row()), Deleted: c.New == nil}, nil }
	return e
}

// namespace uses the present name, since one from before a move would tell of the old parent.
func (t teller) namespace(c state.Change[namespace.Namespace]) *Event {
	id := c.Row().ID
	e := &Event{Topic: TopicNamespace, Type: "NamespaceUpserted", Key: t.NamespaceName(id), Owner: id}
	if c.New == nil {
		e.Type = "NamespaceDeleted"
	}
	e.render = func() (Payload, error) {
		out := t.Namespace(c.Row())
		out.Name = e.Key
		return Payload{Namespace: out, Deleted: c.New == nil}, nil
	}
	return e
}

func usage(p ledger.Posting) *Event {
	a := p.Account
	e := &Event{Topic: TopicUsage, Type: "UsageRecorded", Key: a.Job, Namespace: a.Namespace, FilterKeys: []string{a.Pool}, Account: a}
	e.render = func() (Payload, error) { return Payload{Usage: view.Posting(p)}, nil }
	return e
}

func operation(c state.Change[nodepool.Operation]) *Event {
	op := c.New
	if op == nil {
		return nil
	}
	e := &Event{Topic: TopicOperation, Type: "PoolOperationUpdated", Key: op.ID.String(), FilterKeys: []string{op.PoolName}, Pool: op.PoolName}
	e.render = func() (Payload, error) { return Payload{Operation: view.Operation(op)}, nil }
	return e
}
