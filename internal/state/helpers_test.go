package state

import (
	"testing"
	"time"

	"drover/internal/model"
	"drover/nodepool"
)

// cluster is a store and the log that made it.
type cluster struct {
	*Store
	t   testing.TB
	now model.Time
	log [][]byte
}

const firstIndex = 3

func newCluster(t testing.TB) *cluster {
	return &cluster{Store: New(), t: t, now: model.Time(time.Hour)}
}

func (c *cluster) try(command Command) error {
	c.t.Helper()
	entry := Encode(command)
	c.now++
	Stamp(entry, c.now)
	c.log = append(c.log, entry)
	err := c.ApplyTwin(uint64(firstIndex+len(c.log)-1), entry, Twin(command)) // as a leader does
	c.Publish()
	if err := c.Audit(); err != nil {
		c.t.Fatal(err)
	}
	return err
}

func (c *cluster) do(commands ...Command) {
	c.t.Helper()
	for _, command := range commands {
		if err := c.try(command); err != nil {
			c.t.Fatalf("%T: %v", command, err)
		}
	}
}

func id(n byte) model.ID { return model.ID{n, 15: n} }

var (
	node1, node2 = id(1), id(2)
	web          = model.JobKey{Namespace: model.DefaultNamespace, ID: "web"}
)

func nodeInfo() *model.NodeInfo {
	return &model.NodeInfo{
		Name: "host", Datacenter: "dc1", Class: "big", Address: "192.0.2.1", Version: "0.1.0",
		Attributes: map[string]string{"kernel.name": "linux"}, Meta: map[string]string{"rack": "r1"},
		Drivers: map[string]model.Driver{model.RawExecDriver: {Healthy: true, Description: "fine"}}, Cores: 4,
		Total: model.Resources{CPU: 1100, MemoryMB: 2000, DiskMB: 3000}, Reserved: model.Resources{CPU: 100, MemoryMB: 200, DiskMB: 300},
		ReservedPorts: []model.PortRange{{First: 22, Last: 23}}, DynamicPorts: model.PortRange{First: 20000, Last: 32000},
	}
}

func (c *cluster) addNode(node model.ID) {
	c.t.Helper()
	c.do(&Enrol{Credential: nodepool.Credential{ID: node, KeyHash: nodepool.Hash{1}, Pool: model.DefaultPool, Expires: 1 << 62}},
		&RegisterNode{ID: node, Credential: node, Info: nodeInfo()})
}

// fullJob sets every field, and fits twice on a node.
func fullJob(key model.JobKey, source string) *model.Job {
	constraint := model.Constraint{Left: "${meta.rack}", Operator: "=", Right: "r1"}
	rollout := model.Rollout{MaxParallel: 2, MinHealthyTime: time.Second, HealthyDeadline: time.Minute}
	return &model.Job{
		JobKey: key, Name: "Web", Type: model.Service, Priority: 60, Pool: model.DefaultPool, Datacenters: []string{"dc*"}, Source: []byte(source),
		Groups: []*model.Group{{
			Name: "g", Count: 2, Digest: "digest", Resources: model.Resources{CPU: 500, MemoryMB: 64, DiskMB: 300},
			Ports:       []model.Port{{Label: "http", Static: 80, To: 8080, Task: "t"}},
			Constraints: []model.Constraint{constraint},
			Affinities:  []model.Affinity{{Constraint: constraint, Weight: -20}},
			Spreads:     []model.Spread{{Attribute: "${meta.rack}", Weight: 50, Targets: []model.SpreadTarget{{Value: "r1", Percent: 70}}}},
			Distinct:    []model.Distinct{{Attribute: model.HostAttribute, Limit: 2, WholeJob: true}},
			Reschedule:  model.Reschedule{Unlimited: true, Attempts: 1, Interval: time.Hour, Delay: time.Second, Function: model.DelayFibonacci, MaxDelay: time.Minute},
			Update:      rollout, Migrate: rollout,
			Disconnect: model.Disconnect{LostAfter: time.Hour, StopAfter: time.Minute, NoReplace: true, Keep: model.KeepOriginal},
			Tasks: []*model.Task{{
				Name: "t", Driver: model.RawExecDriver, User: "nobody", CPU: 500, MemoryMB: 64,
				RawExec: &model.RawExec{Command: "sleep", Args: []string{"1"}, WorkDir: "/tmp", DeniedEnvvars: []string{"A*"}, OOMScoreAdj: 10},
				Env:     map[string]string{"A": "1"}, Meta: map[string]string{"b": "2"},
				Restart:    model.Restart{Attempts: 2, Interval: time.Hour, Delay: time.Second, Fail: true},
				KillSignal: "SIGTERM", KillTimeout: time.Second, Logs: model.Logs{Disabled: true, MaxFiles: 3, MaxFileMB: 4},
			}},
		}},
	}
}

// plan returns a plan for the job as it now is.
func (c *cluster) plan(key model.JobKey, edits []Edit, place ...Placement) *Plan {
	record := c.Snapshot().Job(key)
	return &Plan{
		Job: key, JobModifyIndex: record.Job.ModifyIndex, PlanIndex: record.PlanIndex,
		Edits: edits, Groups: []GroupPlan{{Name: "g", Place: place}},
	}
}

func report(node, alloc model.ID, status model.AllocStatus) *ReportAllocs {
	return &ReportAllocs{Reports: []Report{{Node: node, Updates: []model.AllocUpdate{{ID: alloc, Status: status}}}}}
}
