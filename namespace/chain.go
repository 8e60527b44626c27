package namespace

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"drover/internal/model"
	"drover/internal/refusal"
)

// The pools that every cluster has. A namespace knows pools only by name.
const (
	defaultPool = "default"
	allPools    = "all"
)

// Chain is a namespace and its ancestors, from the top down. Inherited limits are
// worked out from it when they are needed, so that tightening a parent binds its
// whole subtree at once. The empty chain, above the top, limits nothing.
type Chain []*Namespace

// Last returns the namespace whose chain it is. The empty chain's has no ID, no path and no limits.
func (c Chain) Last() *Namespace {
	if len(c) == 0 {
		return &aboveTop
	}
	return c[len(c)-1]
}

var aboveTop Namespace

// Bound is one namespace's part in an inherited Choice.
type Bound struct {
	Choice
	SetBy string
}

// Bounds is an inherited Choice: a name must get past every one.
type Bounds []Bound

// Objector returns the namespace that rules name out, or "".
func (all Bounds) Objector(name string) string {
	for _, b := range all {
		if !b.admits(name) {
			return b.SetBy
		}
	}
	return ""
}

// bounds leaves out a list that its ancestors have left nothing of, so that theirs win.
func (c Chain) bounds(of func(*Limits) Choice) (all Bounds) {
	for _, n := range c {
		choice := of(&n.Limits)
		left := filter(choice.Allowed, func(item string) bool {
			return !slices.ContainsFunc(all, func(above Bound) bool { return !above.mayAdmit(item) })
		})
		choice.Only, choice.Allowed = choice.Only && (len(left) > 0 || len(choice.Allowed) == 0), left
		if choice.Only || len(choice.Denied) > 0 {
			all = append(all, Bound{choice, n.Name})
		}
	}
	return all
}

// Drivers returns the limits on task drivers.
func (c Chain) Drivers() Bounds { return c.bounds(func(l *Limits) Choice { return l.Drivers }) }

// NetworkModes returns the limits on network modes.
func (c Chain) NetworkModes() Bounds {
	return c.bounds(func(l *Limits) Choice { return l.NetworkModes })
}

// Pools returns the limits on the pools that a job may name.
func (c Chain) Pools() Bounds { return c.bounds((*Limits).pools) }

func (l *Limits) pools() Choice {
	pools := l.Pools
	if pools.Only && l.DefaultPool != "" && !pools.admits(l.DefaultPool) {
		pools.Allowed = append(slices.Clip(pools.Allowed), l.DefaultPool)
	}
	return pools
}

// NodePools returns the limits on the pools whose nodes may be used. Allowing the
// pool "all" allows every node, but it is no way round a denial.
func (c Chain) NodePools() Bounds {
	all := c.Pools()
	for i := range all {
		all[i].Only = all[i].Only && !slices.Contains(all[i].Allowed, allPools)
	}
	return all
}

// DefaultPool returns the pool of a job that names none: the nearest default that is still allowed.
func (c Chain) DefaultPool() (pool, setBy string) {
	for _, n := range slices.Backward(c) {
		if pool := n.Limits.DefaultPool; pool != "" && c.Pools().Objector(pool) == "" {
			return pool, n.Name
		}
	}
	return defaultPool, ""
}

// MaxTokenTTL returns the longest life of a token scoped here, or 0 for no limit.
func (c Chain) MaxTokenTTL() (ttl time.Duration, setBy string) {
	for _, n := range c {
		if own := n.Limits.MaxTokenTTL; own > 0 && (ttl == 0 || own < ttl) {
			ttl, setBy = own, n.Name
		}
	}
	return ttl, setBy
}

// Openings says where a cluster admin opened each way to the host that no namespace
// of the chain has closed. A way that is not open is "", or is not listed.
type Openings struct {
	RawExec, Privileged, SystemJobs string
	HostVolumes                     map[string]string
}

// Beyond returns a way that is open in o and in neither a nor b, or "".
func (o Openings) Beyond(a, b Openings) string {
	switch {
	case o.RawExec != "" && a.RawExec+b.RawExec == "":
		return model.RawExecDriver
	case o.Privileged != "" && a.Privileged+b.Privileged == "":
		return "privileged"
	case o.SystemJobs != "" && a.SystemJobs+b.SystemJobs == "":
		return "system_jobs"
	}
	for volume := range o.HostVolumes {
		covered := func(by Openings) bool { return matchesAny(slices.Collect(maps.Keys(by.HostVolumes)), volume) }
		if !covered(a) && !covered(b) {
			return "host_volumes"
		}
	}
	return ""
}

// HostAccess returns the ways to the host that are open to scoped tokens.
func (c Chain) HostAccess() Openings {
	opened := func(granted func(HostAccess) bool, own func(*Limits) *bool) (by string) {
		for _, n := range slices.Backward(c) {
			if set := own(&n.Limits); set != nil && !*set {
				return ""
			} else if granted(n.Limits.Granted) {
				by = n.Name
			}
		}
		return by
	}
	open := Openings{
		Privileged: opened(func(h HostAccess) bool { return h.Privileged }, func(l *Limits) *bool { return l.Privileged }),
		SystemJobs: opened(func(h HostAccess) bool { return h.SystemJobs }, func(l *Limits) *bool { return l.SystemJobs }),
	}
	if c.Drivers().Objector(model.RawExecDriver) == "" {
		open.RawExec = opened(func(h HostAccess) bool { return h.RawExec }, func(*Limits) *bool { return nil })
	}
	volumes := c.hostVolumes()
	for _, named := range volumes {
		for _, volume := range named.Allowed {
			i := slices.IndexFunc(c, func(n *Namespace) bool { return matchesAny(n.Limits.Granted.HostVolumes, volume) })
			if i >= 0 && volumes.Objector(volume) == "" {
				if open.HostVolumes == nil {
					open.HostVolumes = map[string]string{}
				}
				open.HostVolumes[volume] = c[i].Name
			}
		}
	}
	return open
}

// CheckChild says how the last namespace's limits pass those above it.
func (c Chain) CheckChild() error {
	child, above := c.Last(), c[:len(c)-1]
	limits := child.Limits
	for _, kind := range []struct {
		what   string
		items  []string
		bounds Bounds
	}{
		{"task driver", limits.Drivers.Allowed, above.Drivers()},
		{"network mode", limits.NetworkModes.Allowed, above.NetworkModes()},
		{"node pool", filter(append([]string{limits.DefaultPool}, limits.Pools.Allowed...), func(s string) bool { return s != "" }), above.Pools()},
		{"host volume", limits.HostVolumes.Allowed, above.hostVolumes()},
	} {
		for _, item := range kind.items {
			if by := kind.bounds.Objector(item); by != "" {
				return refusal.Invalid.Errorf("namespace %q cannot allow %s %q, which %q does not", child.Name, kind.what, item, by)
			}
		}
	}
	if ttl, by := above.MaxTokenTTL(); ttl > 0 && limits.MaxTokenTTL > ttl {
		return refusal.Invalid.Errorf("the max_token_ttl of namespace %q cannot pass %v, which %q sets", child.Name, ttl, by)
	}
	if way := c.unopened(); way != "" {
		return refusal.Denied.Errorf("Permission denied: %s in namespace %q is a way to the host, which a cluster admin must open there or above, with nothing above that closes it", way, child.Name)
	}
	return nil
}

// unopened returns a way to the host that the last namespace names in vain.
func (c Chain) unopened() string {
	limits := c.Last().Limits
	switch named, open := limits.NamedHostAccess(), c.HostAccess(); {
	case named.RawExec && open.RawExec == "" && limits.Drivers.admits(model.RawExecDriver):
		return model.RawExecDriver
	case named.Privileged && open.Privileged == "":
		return "privileged"
	case named.SystemJobs && open.SystemJobs == "":
		return "system_jobs"
	case slices.ContainsFunc(named.HostVolumes, func(volume string) bool { return open.HostVolumes[volume] == "" }):
		return "host_volumes"
	}
	return ""
}

// CheckJob says why a job in the named pool may not be submitted or placed here.
func (c Chain) CheckJob(job *model.Job, pool string) error {
	if by := c.Pools().Objector(pool); by != "" {
		return refusal.Invalid.Errorf("node pool %q is not allowed by namespace %q", pool, by)
	}
	drivers := c.Drivers()
	for _, group := range job.Groups {
		for _, task := range group.Tasks {
			if by := drivers.Objector(task.Driver); by != "" {
				return refusal.Invalid.Errorf("task driver %q is not allowed by namespace %q", task.Driver, by)
			}
		}
		if len(group.Ports) == 0 && !group.Network.Isolated() {
			continue
		}
		mode := cmp.Or(group.Network.Mode, model.HostMode)
		if by := c.NetworkModes().Objector(mode); by != "" {
			return refusal.Invalid.Errorf("network mode %q is not allowed by namespace %q", mode, by)
		}
	}
	if !job.Confined {
		return nil
	}
	return c.checkHostAccess(job)
}

func (c Chain) checkHostAccess(job *model.Job) error {
	const closed = "Permission denied: delegated rights reach %s only where a cluster admin has named %s, in the namespace's capabilities"
	open := c.HostAccess()
	for _, group := range job.Groups {
		for _, task := range group.Tasks {
			if task.Driver == model.RawExecDriver && open.RawExec == "" {
				return refusal.Denied.Errorf(closed, model.RawExecDriver, "it in enabled_task_drivers")
			}
			if option := hostOption(task); option != "" && open.Privileged == "" {
				return refusal.Denied.Errorf(closed, task.Driver+"'s "+option, "privileged")
			}
		}
		for _, volume := range group.Volumes {
			if !matchesAny(slices.Collect(maps.Keys(open.HostVolumes)), volume.Source) || c.hostVolumes().Objector(volume.Source) != "" {
				return refusal.Denied.Errorf(closed, "host volume "+strconv.Quote(volume.Source), "it in host_volumes")
			}
		}
	}
	if job.Type.PerNode() && open.SystemJobs == "" {
		return refusal.Denied.Errorf(closed, "system and sysbatch jobs", "system_jobs")
	}
	return nil
}

func hostOption(task *model.Task) string {
	switch {
	case task.Docker != nil:
		return task.Docker.HostAccess()
	case task.Exec != nil:
		return task.Exec.HostAccess()
	}
	return ""
}

func (c Chain) hostVolumes() Bounds { return c.bounds(func(l *Limits) Choice { return l.HostVolumes }) }
