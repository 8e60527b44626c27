package namespace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"drover/internal/model"
)

// chain gives its limits to a, a/b and a/b/c.
func chain(limits ...Limits) (c Chain) {
	for i, l := range limits {
		c = append(c, &Namespace{Name: "a/b/c"[:1+2*i], Limits: l})
	}
	return c
}

func only(names ...string) Choice { return Choice{Only: true, Allowed: names} }
func not(names ...string) Choice  { return Choice{Denied: names} }

// opened is limits as a cluster admin sets them.
func opened(l Limits) Limits {
	l.Granted = l.NamedHostAccess()
	return l
}

func TestPoolsAreInherited(t *testing.T) {
	admitted := func(b Bounds) string {
		return strings.Join(filter([]string{"all", "default", "cpu", "gpu-1", "gpu-2"}, func(pool string) bool { return b.Objector(pool) == "" }), " ")
	}
	for _, tt := range []struct {
		why                 string
		parent, child       Limits
		named, nodes, usual string
	}{
		{"unset inherits", Limits{Pools: only("cpu"), DefaultPool: "cpu"}, Limits{}, "cpu", "cpu", "cpu"},
		{"lists intersect", Limits{Pools: only("cpu", "gpu-1")}, Limits{Pools: only("gpu-*")}, "gpu-1", "gpu-1", "default"},
		{"denials add up", Limits{Pools: not("cpu")}, Limits{Pools: not("gpu-*")}, "all default", "all default", "default"},
		{"an empty list allows none", Limits{}, Limits{Pools: only()}, "", "", "default"},
		{"where nothing is left the ancestor's wins", Limits{Pools: only("cpu")}, Limits{Pools: only("gpu-*")}, "cpu", "cpu", "default"},
		{"all allows every node", Limits{Pools: only("all")}, Limits{}, "all", "all default cpu gpu-1 gpu-2", "default"},
		{"but not past a denial", Limits{Pools: not("gpu-*")}, Limits{Pools: only("all")}, "all", "all default cpu", "default"},
		{"a default counts as allowed", Limits{Pools: only("cpu"), DefaultPool: "gpu-1"}, Limits{}, "cpu gpu-1", "cpu gpu-1", "gpu-1"},
		{"the nearest default wins", Limits{Pools: only("gpu-*"), DefaultPool: "gpu-1"}, Limits{DefaultPool: "gpu-2"}, "gpu-1 gpu-2", "gpu-1 gpu-2", "gpu-2"},
		{"while it is allowed", Limits{Pools: only(), DefaultPool: "gpu-1"}, Limits{DefaultPool: "cpu"}, "gpu-1", "gpu-1", "gpu-1"},
	} {
		c := chain(tt.parent, tt.child)
		if usual, _ := c.DefaultPool(); admitted(c.Pools()) != tt.named || admitted(c.NodePools()) != tt.nodes || usual != tt.usual {
			t.Errorf("%s: jobs may name %q, use the nodes of %q, and default to %q", tt.why, admitted(c.Pools()), admitted(c.NodePools()), usual)
		}
	}
}

func TestTheShortestMaxTokenTTLBinds(t *testing.T) {
	if ttl, by := chain(Limits{MaxTokenTTL: time.Hour}, Limits{}, Limits{MaxTokenTTL: 2 * time.Hour}).MaxTokenTTL(); ttl != time.Hour || by != "a" {
		t.Errorf("got %v, set by %q", ttl, by)
	}
}

func TestWaysToTheHost(t *testing.T) {
	every := Limits{Drivers: only("raw_exec", "exec"), Privileged: new(true), SystemJobs: new(true), HostVolumes: only("data-*")}
	closed := Limits{Drivers: not("raw_exec"), Privileged: new(false), SystemJobs: new(false), HostVolumes: only()}
	for why, tt := range map[string]struct {
		chain   Chain
		open    string
		refused bool
	}{
		"closed unless named":              {chain(Limits{}), "{   map[]}", false},
		"a glob does not name raw_exec":    {chain(opened(Limits{Drivers: only("*")})), "{   map[]}", false},
		"only a cluster admin opens":       {chain(Limits{}, every), "{   map[]}", true},
		"children inherit":                 {chain(opened(every), Limits{}), "{a a a map[data-*:a]}", false},
		"and may narrow":                   {chain(opened(every), Limits{Drivers: only("exec"), Privileged: new(false), HostVolumes: only("data-1")}), "{  a map[data-1:a]}", false},
		"or close":                         {chain(opened(every), closed), "{   map[]}", false},
		"and nothing opens again below it": {chain(opened(every), closed, opened(every)), "{   map[]}", true},
	} {
		if open, err := fmt.Sprint(tt.chain.HostAccess()), tt.chain.CheckChild(); open != tt.open || (err != nil) != tt.refused {
			t.Errorf("%s: got %s, %v", why, open, err)
		}
	}
}

func TestCheckJob(t *testing.T) {
	rawExec := opened(Limits{Drivers: only("raw_exec")})
	for _, tt := range []struct {
		limits   Limits
		kind     model.JobType
		confined bool
		words    string
	}{
		{Limits{}, model.System, false, ""},
		{Limits{}, model.Service, true, "raw_exec only where"},
		{rawExec, model.Service, true, ""},
		{rawExec, model.System, true, "system_jobs"},
		{Limits{Drivers: only("exec")}, model.Service, false, `driver "raw_exec" is not allowed by namespace "a"`},
		{Limits{Pools: not("gpu")}, model.Service, false, `pool "gpu" is not allowed by namespace "a"`},
		{Limits{NetworkModes: not("host")}, model.Service, false, `mode "host" is not allowed by namespace "a"`},
	} {
		group := &model.Group{Ports: []model.Port{{Label: "http"}}, Tasks: []*model.Task{{Driver: model.RawExecDriver}}}
		err := chain(tt.limits, Limits{}).CheckJob(&model.Job{Type: tt.kind, Confined: tt.confined, Groups: []*model.Group{group}}, "gpu")
		if (err == nil) != (tt.words == "") || err != nil && !strings.Contains(err.Error(), tt.words) {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}

func TestCheckName(t *testing.T) {
	long := strings.Repeat("x", 127)
	for name, valid := range map[string]bool{
		"eng/ML-2": true, "a/b/c/d/e/f/g/h": true, long + "/" + long: true,
		"": false, "/a": false, "a/": false, "a//b": false, "a/../b": false, "a/*": false, "a_b": false, "a\n": false,
		"a/b/c/d/e/f/g/h/i": false, long + "/x" + long: false, long + "xx": false,
	} {
		if err := CheckName(name); (err == nil) != valid {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
