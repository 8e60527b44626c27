package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"drover/internal/model"
	"drover/nodepool"
	"drover/nodepool/provider"
)

const joinTimeout = time.Minute

// rig drives a pool's machines as the leader does, against a cloud in memory.
// Nothing happens in it until a test lets it: a call takes effect, an answer arrives, an agent joins.
type rig struct {
	*cluster
	id    model.PoolID
	since model.Time
	keys  int

	outcomes map[nodepool.Call]nodepool.Outcome
	cloud    map[model.ID]*instance // by key
	hosts    int                    // how many instances the cloud has room for
	rack     []string               // if set, the hosts that machines are put on
	info     *model.NodeInfo        // what the agents that join say of themselves
	calls    []string
	fails    func(*nodepool.Machine, nodepool.Call) bool
}

type instance struct {
	owns    []provider.Resource
	options map[string]string
	token   model.ID
	joined  bool
}

var errCloud = errors.New("the cloud is down")

// newRig returns a settled pool, "p". Its machines with the option boot=no never join.
func newRig(t testing.TB, machines nodepool.Machines) *rig {
	r := &rig{cluster: newCluster(t), outcomes: map[nodepool.Call]nodepool.Outcome{}, cloud: map[model.ID]*instance{}, hosts: 100, info: nodeInfo()}
	machines.Provider = "cloud"
	r.do(&PutPool{Pool: nodepool.Pool{Name: "p", Machines: &machines}})
	r.id = r.Snapshot().PoolNamed("p").ID
	r.settle()
	r.calls = nil
	return r
}

func (r *rig) fleet() nodepool.Fleet { return r.Snapshot().Fleet(r.Snapshot().Pool(r.id)) }

func (r *rig) machine(number int) *nodepool.Machine {
	return r.Snapshot().machines.get(machineKey{r.id, number})
}

func (r *rig) scale(count int, nodes ...model.ID) *nodepool.Operation {
	r.t.Helper()
	r.do(&StartOperation{Operation: nodepool.Operation{Kind: nodepool.KindScale, Pool: r.id, Count: count, Nodes: nodes}})
	return r.latest()
}

func (r *rig) rewrite(edit func(*nodepool.Machines)) *nodepool.Operation {
	r.t.Helper()
	pool := *r.fleet().Pool
	pool.Machines = new(*pool.Machines)
	edit(pool.Machines)
	r.do(&PutPool{Pool: pool})
	return r.latest()
}

func (r *rig) latest() *nodepool.Operation {
	for op := range r.Snapshot().OperationsByAge(1<<62, model.ID{}, true) {
		return op
	}
	return nil
}

func (r *rig) history() (lines []string) {
	for op := range r.Snapshot().OperationsByAge(0, model.ID{}, false) {
		lines = append(lines, fmt.Sprintf("\n%s %s: %s", op.Kind, op.Status, op.Message))
	}
	return lines
}

// plan works out the next step, or returns nil.
func (r *rig) plan() (command *StepMachines, wake model.Time) {
	steps, wake := r.fleet().Next(nodepool.Leader{
		Now: r.now, Since: r.since, Outcomes: r.outcomes, JoinTimeout: func(string) time.Duration { return joinTimeout },
		Pick: r.picker(),
		NewKey: func() model.ID {
			r.keys++
			return nodepool.HashOf(fmt.Append(nil, r.keys)).ID()
		},
	})
	if steps.Empty() {
		return nil, wake
	}
	command = &StepMachines{Pool: r.id, PlannedAt: r.Snapshot().Index, Steps: steps}
	for _, m := range steps.Put {
		if m.Phase == nodepool.Creating && m.Token.IsZero() {
			m.Token = m.Key
			command.Tokens = append(command.Tokens, nodepool.JoinToken{ID: m.Key, Pool: r.id, UsesLeft: 1, Expires: 1 << 62})
		}
	}
	return command, wake
}

func (r *rig) picker() func(*nodepool.Machines, []string) (string, error) {
	taken := map[string]bool{}
	for _, m := range r.fleet().Machines {
		taken[m.Host] = true
	}
	return func(_ *nodepool.Machines, avoid []string) (string, error) {
		if r.rack == nil {
			return "", nil
		}
		for _, host := range r.rack {
			if !taken[host] && !slices.Contains(avoid, host) {
				taken[host] = true
				return host, nil
			}
		}
		return "", provider.ErrNoCapacity
	}
}

// step stores the next step, and reports whether there was one.
func (r *rig) step() bool {
	command, _ := r.plan()
	if command != nil {
		r.do(command)
	}
	clear(r.outcomes)
	return command != nil
}

// crash loses all that the leader knew.
func (r *rig) crash() {
	clear(r.outcomes)
	r.since = r.now
}

// call makes the call that a machine waits for, and reports whether there was one.
func (r *rig) call(m *nodepool.Machine) bool {
	call, due := m.Call(r.now)
	if _, answered := r.outcomes[call]; !due || answered {
		return false
	}
	r.calls = append(r.calls, fmt.Sprint(m.Name, " ", call.Phase, " ", call.Resource.Kind))
	var outcome nodepool.Outcome
	failing, made := r.fails != nil && r.fails(m, call), r.cloud[m.Key]
	switch {
	case call.Phase == nodepool.Creating && made == nil && len(r.cloud) >= r.hosts:
		outcome.Err = provider.ErrNoCapacity
	case call.Phase == nodepool.Creating && made == nil:
		made = &instance{options: m.Options, token: m.Token, owns: []provider.Resource{{Kind: "machine"}, {Kind: "nic"}, {Kind: "disk"}}}
		if r.cloud[m.Key] = made; failing {
			made.owns = made.owns[1:]
		}
	case failing || made == nil:
	case call.Phase == nodepool.Surveying && made.owns[0].Kind != "machine" && made.joined:
		r.t.Fatalf("%s is surveyed when its NICs and disks can no longer be traced", m.Name)
	case call.Phase == nodepool.Surveying:
		outcome.Resources = slices.Clone(made.owns)
	case call.Phase == nodepool.Updating:
		r.demandDrained(m)
		if made.options = m.Options; m.Options["boot"] == "no" {
			outcome.Err = errors.New("its node did not come back")
		}
	case call.Phase == nodepool.Deleting:
		r.demandDrained(m)
		if i := slices.Index(made.owns, call.Resource); i > 0 {
			r.t.Fatalf("the %s of %s is deleted before its %s", call.Resource.Kind, m.Name, made.owns[0].Kind)
		} else if i == 0 {
			made.owns = made.owns[1:]
		}
		if len(made.owns) == 0 {
			delete(r.cloud, m.Key)
		}
	}
	if failing {
		outcome.Err = errCloud
	}
	r.outcomes[call] = outcome
	return true
}

func (r *rig) demandDrained(m *nodepool.Machine) {
	if node := r.Snapshot().Node(m.Node); node != nil && node.Status == model.NodeReady && !allEnded(r.Snapshot().NodeAllocs(m.Node)) {
		r.t.Fatalf("%s is %s while it has work", m.Name, m.Phase)
	}
}

// join has a machine's agent use its token, and reports whether it could.
func (r *rig) join(m *nodepool.Machine) bool {
	made := r.cloud[m.Key]
	if made == nil || made.joined || made.owns[0].Kind != "machine" || made.options["boot"] == "no" || r.Snapshot().JoinToken(made.token) == nil {
		return false
	}
	made.joined = true
	r.do(&Enrol{Token: made.token, Credential: nodepool.Credential{ID: m.Key, Pool: r.id, Expires: 1 << 62}},
		&RegisterNode{ID: m.Key, Credential: m.Key, Info: r.info})
	return true
}

// occupy puts an allocation on a machine's node. It stays there until it is finished.
func (r *rig) occupy(m *nodepool.Machine) {
	r.t.Helper()
	job := fullJob(model.JobKey{Namespace: model.DefaultNamespace, ID: fmt.Sprint("job-", len(r.log))}, "source")
	job.Pool, job.Groups[0].Ports, job.Groups[0].Disconnect = model.AllPools, nil, model.Disconnect{}
	r.do(&RegisterJob{Job: job, Eval: model.NewID()})
	r.do(r.cluster.plan(job.JobKey, nil, Placement{ID: model.NewID(), Node: m.Node}))
}

func (r *rig) finish(m *nodepool.Machine) {
	for a := range r.Snapshot().NodeAllocs(m.Node) {
		if !a.Status.Terminal() {
			r.do(report(m.Node, a.ID, model.AllocComplete))
		}
	}
}

// settle lets all happen that can without time passing, and calls each watcher after each step.
func (r *rig) settle(watchers ...func()) {
	r.t.Helper()
	for turns, moved := 0, true; moved; turns++ {
		if turns > 1000 {
			r.t.Fatalf("the pool never settles: %s", nodepool.Describe(r.fleet().Machines))
		}
		moved = r.step()
		for _, watch := range watchers {
			watch()
		}
		for _, m := range r.fleet().Machines {
			moved = r.call(m) || r.join(m) || moved
		}
	}
}

// wait lets time pass until the leader asked to be woken, settles, and returns how long that was.
func (r *rig) wait() time.Duration {
	r.t.Helper()
	_, wake := r.plan()
	if wake == 0 {
		return 0
	}
	waited := time.Duration(wake - r.now).Round(time.Second)
	r.now = wake
	r.settle()
	return waited
}

// demand checks how an operation stands, and the phases of the machines.
func (r *rig) demand(op *nodepool.Operation, status nodepool.Status, machines string) {
	r.t.Helper()
	var got []string
	for _, m := range r.fleet().Machines {
		got = append(got, fmt.Sprint(m.Number, ":", m.Phase))
	}
	if op = r.Snapshot().Operation(op.ID); op.Status != status || fmt.Sprint(got) != "["+machines+"]" {
		r.t.Fatalf("the operation is %s (%s) with the machines %v, want %s with [%s]", op.Status, op.Message, got, status, machines)
	}
}

// demandTidy checks that all machines serve, and that nothing exists besides them.
func (r *rig) demandTidy() {
	r.t.Helper()
	snap, fleet, strays := r.Snapshot(), r.fleet(), maps.Clone(r.cloud)
	for _, m := range fleet.Machines {
		if node := snap.Node(m.Node); m.Phase != nodepool.Ready || m.Leaving() || node == nil || !node.Schedulable() || len(strays[m.Key].owns) != 3 {
			r.t.Fatalf("machine %+v does not serve; the operations are %+v", m, r.history())
		}
		delete(strays, m.Key)
	}
	counts, n := snap.Counts(), len(fleet.Machines)
	if len(strays) > 0 || counts["nodes"] != n || counts["node_credentials"] != n || counts["join_tokens"] > 0 || len(fleet.Operations) > 0 || fleet.Pool.Machines.Count != n {
		r.t.Fatalf("%d machines, of a count of %d, leave %d instances, %d operations and %v", n, fleet.Pool.Machines.Count, len(strays), len(fleet.Operations), counts)
	}
}
