package state

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/namespace"
	"drover/nodepool"
)

// running returns a cluster of two nodes with web[0], which is id(20), on the first.
func running(t *testing.T) *cluster {
	c := newCluster(t)
	c.addNode(node1)
	c.addNode(node2)
	c.do(&RegisterJob{Job: fullJob(web, "v0"), Eval: id(40)})
	c.do(c.plan(web, nil, Placement{ID: id(20), Node: node1, Ports: []uint16{80}}))
	return c
}

// refuses demands that a command fails with words, and changes no row.
func (c *cluster) refuses(command Command, words string) error {
	c.t.Helper()
	rows := func() string {
		_, rows, _ := strings.Cut(dump(c.t, c.Snapshot()), "\n")
		return rows
	}
	before := rows()
	err := c.try(command)
	if err == nil || !strings.Contains(err.Error(), words) {
		c.t.Errorf("%T: got %v, want an error with %q", command, err, words)
	} else if rows() != before {
		c.t.Errorf("%T was refused, yet changed the state", command)
	}
	return err
}

func TestApplyIsTheLastJudgeOfAPlan(t *testing.T) {
	on := func(n byte, node model.ID, port uint16) Placement {
		return Placement{ID: id(n), Node: node, Ports: []uint16{port}}
	}
	for name, tc := range map[string]struct {
		edits     []Edit
		place     []Placement
		meanwhile Command
		words     string
	}{
		"too much CPU":      {place: []Placement{on(21, node1, 81), on(22, node1, 82)}, words: "no room"},
		"a port in use":     {place: []Placement{on(21, node2, 80), on(22, node1, 80)}, words: "no room"},
		"a port used twice": {place: []Placement{on(21, node2, 80), on(22, node2, 80)}, words: "no room"},
		"a reserved port":   {place: []Placement{on(21, node2, 22)}, words: "no room"},
		"a stop, and still too much": {
			edits: []Edit{{ID: id(20), Stop: model.StopUpdated}}, place: []Placement{on(21, node1, 80), on(22, node1, 81), on(23, node1, 82)}, words: "no room",
		},
		"a node turned ineligible": {place: []Placement{on(21, node2, 80)}, meanwhile: &SetEligibility{Node: node2}, words: "no new work"},
		"a node purged":            {place: []Placement{on(21, node2, 80)}, meanwhile: &PurgeNode{node2}, words: "no new work"},
		"a newer version":          {meanwhile: &RegisterJob{Job: fullJob(web, "v1"), Eval: id(41)}, words: "job has changed"},
		"a node that answers":      {edits: []Edit{{ID: id(20), Silent: model.AllocLost}}, words: "has answered"},
	} {
		t.Run(name, func(t *testing.T) {
			c := running(t)
			plan := c.plan(web, tc.edits, tc.place...)
			if tc.meanwhile != nil {
				c.do(tc.meanwhile)
			}
			if err := c.refuses(plan, tc.words); !errors.Is(err, ErrStalePlan) {
				t.Errorf("%v is not ErrStalePlan", err)
			}
		})
	}
}

func TestAPlanAppliesOnce(t *testing.T) {
	c := running(t)
	plan := c.plan(web, nil, Placement{ID: id(21), Node: node2})
	c.do(plan)
	_ = c.refuses(plan, "job has changed")
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	c := running(t)
	c.do(&PutNamespace{Namespace: namespace.Namespace{Name: "team"}}, &PutPool{Pool: nodepool.Pool{Name: "gpu"}}, &BootstrapACL{Token: acl.Token{Management: true}})
	team, gpu := c.Snapshot().NamespaceNamed("team").ID, c.Snapshot().PoolNamed("gpu").ID
	theirs := fullJob(model.JobKey{Namespace: team, ID: "train"}, "v0")
	theirs.Pool = gpu
	batch := fullJob(web, "batch")
	batch.Type = model.Batch
	c.do(&RegisterJob{Job: theirs, Eval: id(41)},
		&AddJoinToken{Token: nodepool.JoinToken{ID: id(80), Pool: gpu, UsesLeft: 1, Expires: 1 << 62}},
		&AddJoinToken{Token: nodepool.JoinToken{ID: id(81), Pool: gpu, UsesLeft: 1, Expires: c.now}},
		&SetDrain{Node: node1, Drain: new(model.Drain)})
	enrol := func(node, token byte) Command {
		return &Enrol{Token: id(token), Credential: nodepool.Credential{ID: id(node), Pool: gpu}}
	}
	c.do(enrol(3, 80), enrol(3, 80)) // asking again spends nothing

	for _, tc := range []struct {
		command Command
		words   string
	}{
		{&DeleteNamespace{ID: team}, "non-terminal jobs"},
		{&DeleteNamespace{ID: model.DefaultNamespace}, "cannot be deleted"},
		{&DeletePool{ID: gpu}, "non-terminal jobs"},
		{&DeletePool{ID: model.DefaultPool}, "built in"},
		{&RegisterJob{Job: batch}, "cannot update job from type"},
		{&RegisterJob{Job: fullJob(web, "v1"), Enforce: true}, "job already exists"},
		{&RegisterJob{Job: fullJob(web, "v1"), Enforce: true, EnforceIndex: 1}, "conflicting job modify index"},
		{&RegisterJob{Job: fullJob(model.JobKey{Namespace: 999, ID: "x"}, "")}, "has been deleted"},
		{&StopJob{Job: model.JobKey{Namespace: team, ID: "web"}}, "job not found"},
		{&SetEligibility{Node: node1, Eligible: true}, "while it is draining"},
		{&BootstrapACL{}, "bootstrap already done"},
		{&AddJoinToken{Token: nodepool.JoinToken{Pool: model.AllPools}}, "no node can join"},
		{enrol(4, 80), "used up"},
		{enrol(4, 81), "expired"},
		{enrol(4, 82), "unknown"},
		{enrol(1, 80), "another pool"},
		{&RegisterNode{ID: node2, Credential: node1, Info: nodeInfo()}, "cannot act as"},
		{&RegisterNode{ID: id(9), Credential: id(9), Info: nodeInfo()}, "purged"},
	} {
		if err := c.refuses(tc.command, tc.words); refusal.KindOf(err) == refusal.None {
			t.Errorf("%v is not marked as the caller's doing", err)
		}
	}
}

func TestANodeSpeaksOnlyForItsOwnAndAFinalStatusStays(t *testing.T) {
	c := running(t)
	status := func() model.AllocStatus { return c.Snapshot().Alloc(id(20)).Status }
	if c.do(report(node2, id(20), model.AllocFailed)); status() != model.AllocPending {
		t.Errorf("another node made it %v", status())
	}
	if c.do(report(node1, id(20), model.AllocFailed), report(node1, id(20), model.AllocRunning)); status() != model.AllocFailed {
		t.Errorf("it went from failed to %v", status())
	}
}

func TestAReusedNameInheritsNothing(t *testing.T) {
	c := running(t)
	c.do(&StopJob{Job: web, Purge: true, Eval: id(41)}, &RegisterJob{Job: fullJob(web, "v0"), Eval: id(42)})
	record := c.Snapshot().Job(web)
	if allocs := slices.Collect(c.Snapshot().JobAllocs(record.Job)); len(allocs) > 0 || record.Job.Version != 0 {
		t.Errorf("the new job has version %d and %d allocations", record.Job.Version, len(allocs))
	}
	if c.Snapshot().Alloc(id(20)).Live() {
		t.Error("the purged job's allocation is still wanted")
	}

	team := &PutNamespace{Namespace: namespace.Namespace{Name: "team"}}
	c.do(team)
	first := c.Snapshot().NamespaceNamed("team").ID
	if c.do(team); c.Snapshot().NamespaceNamed("team").ID != first {
		t.Error("changing a namespace changed its ID")
	}
	if c.do(&DeleteNamespace{ID: first}, team); c.Snapshot().NamespaceNamed("team").ID == first {
		t.Error("a new namespace took a deleted one's ID")
	}
}

func TestACommandIsStaleOnceRightsHaveChanged(t *testing.T) {
	token := func(n byte, awaited ...string) *PutACL {
		return &PutACL{Token: &acl.Token{Accessor: id(n), SecretHash: acl.SecretHash{n}, Awaited: awaited}}
	}
	for name, tc := range map[string]struct {
		meanwhile Command
		want      error
	}{
		"a job":                        {&RegisterJob{Job: fullJob(web, "v0"), Eval: id(40)}, nil},
		"a new token":                  {token(2), nil},
		"a token that awaits a policy": {token(2, "later"), ErrStaleRights},
		"a revocation":                 {&DeleteACL{Token: id(1)}, ErrStaleRights},
		"a policy":                     {&PutACL{Policy: &acl.Policy{Object: acl.Object{ID: id(3), Name: "p"}}}, ErrStaleRights},
		"a namespace":                  {&PutNamespace{Namespace: namespace.Namespace{Name: "team"}}, ErrStaleRights},
	} {
		c := newCluster(t)
		c.do(token(1))
		command := token(9)
		command.Act = c.act("token.create")
		c.do(tc.meanwhile)
		err := c.try(command)
		if recorded := len(slices.Collect(c.Snapshot().AuditTrail(0))) == 1; !errors.Is(err, tc.want) || recorded != (err == nil) {
			t.Errorf("after %s: got %v, and an audit record: %v", name, err, recorded)
		}
	}
}

func TestATokenThatWasFoundIsNotFoundOnceRevoked(t *testing.T) {
	c := newCluster(t)
	missed := c.Snapshot().Token("secret")
	c.do(&PutACL{Token: &acl.Token{Accessor: id(1), SecretHash: acl.HashSecret("secret")}})
	before := c.Snapshot()
	found := before.Token("secret")
	c.do(&DeleteACL{Token: id(1)})
	if missed != nil || found == nil || before.Token("secret") != found || c.Snapshot().Token("secret") != nil {
		t.Error("a snapshot answered from another's memory")
	}
}

func TestReadersKeepTheirSnapshotAndWatchersWakeOnlyForTheirTopic(t *testing.T) {
	c := running(t)
	before := c.Snapshot()
	topics := map[Topic]bool{
		{Job: web}: true, {ID: id(20)}: true, {ID: node1}: true, {Table: Allocs}: true,
		{ID: node2}: false, {Table: Nodes}: false, {Job: model.JobKey{ID: "other"}}: false,
	}
	channels := map[Topic]<-chan struct{}{}
	for topic := range topics {
		changed, stop := c.Watch(topic)
		defer stop()
		channels[topic] = changed
	}
	c.do(report(node1, id(20), model.AllocRunning))
	for topic, want := range topics {
		if woke := len(channels[topic]) > 0; woke != want {
			t.Errorf("%+v woke: %v", topic, woke)
		}
	}
	if before.Alloc(id(20)).Status != model.AllocPending || before.Job(web).Groups[0].ByStatus[model.AllocRunning] != 0 {
		t.Error("a write reached an earlier snapshot")
	}
}

func TestTimeNeverGoesBack(t *testing.T) {
	c := running(t)
	before := c.Snapshot().Time
	c.now = 0
	if c.do(report(node1, id(20), model.AllocRunning)); c.Snapshot().Alloc(id(20)).ModifyTime != before {
		t.Error("a leader with a slow clock moved the state's time back")
	}
}
