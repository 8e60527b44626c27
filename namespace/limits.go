package namespace

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ryanuber/go-glob"

	"drover/internal/model"
	"drover/internal/refusal"
)

// Limits on a list of names in Limits.
const (
	maxListItems = 256
	maxItemBytes = 128
)

// Limits is what a namespace's parent has set for it and all below it.
type Limits struct {
	Drivers      Choice
	NetworkModes Choice
	Pools        Choice
	DefaultPool  string // it counts as allowed by this namespace's own list

	// With raw_exec in Drivers, these name the ways to the host. Unset inherits.
	HostVolumes Choice
	Privileged  *bool
	SystemJobs  *bool
	// Granted is those of them that a cluster admin named. Only that opens a way;
	// anyone else can name only what is open already, in order to narrow it.
	Granted HostAccess

	MaxTokenTTL time.Duration // 0: no limit of its own
	Caps        Tally         // only at the top; 0 in a field: defaultCaps

	Sharing Sharing `codec:",omitempty"`
}

// Choice allows or denies names. A * in an item matches any run of characters.
type Choice struct {
	Only    bool // Allowed is set, though it may be empty
	Allowed []string
	Denied  []string
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Glob(pattern, name) })
}

// admits takes a * in name for itself, so it admits a pattern only if it allows all that matches it.
func (c Choice) admits(name string) bool {
	return !matchesAny(c.Denied, name) && (!c.Only || matchesAny(c.Allowed, name))
}

// mayAdmit reports whether c could admit some name that pattern matches.
func (c Choice) mayAdmit(pattern string) bool {
	if c.admits(pattern) {
		return true
	}
	return strings.Contains(pattern, "*") && !matchesAny(c.Denied, pattern) && slices.ContainsFunc(c.Allowed, func(allowed string) bool {
		head, _, isPattern := strings.Cut(allowed, "*")
		own, _, _ := strings.Cut(pattern, "*")
		return glob.Glob(pattern, allowed) || isPattern && (strings.HasPrefix(head, own) || strings.HasPrefix(own, head))
	})
}

func (c Choice) equal(o Choice) bool {
	return c.Only == o.Only && slices.Equal(c.Allowed, o.Allowed) && slices.Equal(c.Denied, o.Denied)
}

// HostAccess is the ways to the host that are open to scoped tokens.
type HostAccess struct {
	RawExec     bool
	Privileged  bool
	SystemJobs  bool
	HostVolumes []string
}

// NamedHostAccess returns the ways to the host that the limits name.
func (l Limits) NamedHostAccess() HostAccess {
	return HostAccess{
		RawExec:     slices.Contains(l.Drivers.Allowed, model.RawExecDriver),
		Privileged:  l.Privileged != nil && *l.Privileged,
		SystemJobs:  l.SystemJobs != nil && *l.SystemJobs,
		HostVolumes: l.HostVolumes.Allowed,
	}
}

// StillNamedIn returns the part of h that l names.
func (h HostAccess) StillNamedIn(l Limits) HostAccess {
	named := l.NamedHostAccess()
	return HostAccess{
		h.RawExec && named.RawExec, h.Privileged && named.Privileged, h.SystemJobs && named.SystemJobs,
		filter(named.HostVolumes, func(volume string) bool { return matchesAny(h.HostVolumes, volume) }),
	}
}

func filter(names []string, keep func(string) bool) (kept []string) {
	for _, name := range names {
		if keep(name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// Equal reports whether two namespaces' files would say the same. It leaves Granted out.
func (l Limits) Equal(o Limits) bool {
	same := func(a, b *bool) bool { return a == b || a != nil && b != nil && *a == *b }
	return l.Drivers.equal(o.Drivers) && l.NetworkModes.equal(o.NetworkModes) && l.Pools.equal(o.Pools) &&
		l.DefaultPool == o.DefaultPool && l.HostVolumes.equal(o.HostVolumes) && same(l.Privileged, o.Privileged) &&
		same(l.SystemJobs, o.SystemJobs) && l.MaxTokenTTL == o.MaxTokenTTL && l.Caps == o.Caps && l.Sharing.Equal(o.Sharing)
}

func (l Limits) validate(top bool) error {
	for _, c := range []Choice{l.Drivers, l.NetworkModes, l.Pools, l.HostVolumes} {
		items := slices.Concat(c.Allowed, c.Denied)
		if len(items) > maxListItems || slices.ContainsFunc(items, func(item string) bool { return item == "" || len(item) > maxItemBytes }) {
			return refusal.Invalid.Errorf("a list in a namespace has at most %d items, each of 1 to %d bytes", maxListItems, maxItemBytes)
		}
	}
	switch {
	case l.Pools.Only && len(l.Pools.Denied) > 0:
		return refusal.Invalid.Errorf("node_pool_config takes allowed or denied, not both")
	case len(l.DefaultPool) > maxItemBytes || strings.Contains(l.DefaultPool, "*"):
		return refusal.Invalid.Errorf("the default of node_pool_config must be the name of one pool")
	case l.DefaultPool != "" && matchesAny(l.Pools.Denied, l.DefaultPool):
		return refusal.Invalid.Errorf("node_pool_config denies its own default, %q", l.DefaultPool)
	case l.MaxTokenTTL < 0:
		return refusal.Invalid.Errorf("max_token_ttl cannot be negative")
	case min(l.Caps.Namespaces, l.Caps.Jobs, l.Caps.WaitingAllocs, l.Caps.ACLObjects, l.Caps.VariableBytes, l.Caps.JobBytes) < 0:
		return refusal.Invalid.Errorf("caps cannot be negative")
	case !top && l.Caps != Tally{}:
		return refusal.Invalid.Errorf("caps cover a whole top-level namespace, and can be set only there")
	}
	return l.Sharing.validate()
}

// Tally counts what a subtree holds.
type Tally struct {
	Namespaces    int
	Jobs          int
	WaitingAllocs int
	ACLObjects    int // policies, roles, auth methods, binding rules and scoped tokens
	VariableBytes int `codec:",omitempty"` // as stored
	JobBytes      int `codec:",omitempty"` // of every kept version, and the files that they came from
}

// defaultCaps bounds each top-level subtree, so that no tenant can fill the servers.
var defaultCaps = Tally{Namespaces: 20_000, Jobs: 200_000, WaitingAllocs: 1_000_000, ACLObjects: 200_000, VariableBytes: 256 << 20, JobBytes: 2 << 30}

// Plus returns t with n times o added.
func (t Tally) Plus(n int, o Tally) Tally {
	return Tally{
		t.Namespaces + n*o.Namespaces, t.Jobs + n*o.Jobs, t.WaitingAllocs + n*o.WaitingAllocs,
		t.ACLObjects + n*o.ACLObjects, t.VariableBytes + n*o.VariableBytes, t.JobBytes + n*o.JobBytes,
	}
}

// Caps returns the caps of a top-level namespace, with defaults.
func (n *Namespace) Caps() Tally {
	set, usual := n.Limits.Caps, defaultCaps
	return Tally{
		cmp.Or(set.Namespaces, usual.Namespaces), cmp.Or(set.Jobs, usual.Jobs),
		cmp.Or(set.WaitingAllocs, usual.WaitingAllocs), cmp.Or(set.ACLObjects, usual.ACLObjects),
		cmp.Or(set.VariableBytes, usual.VariableBytes), cmp.Or(set.JobBytes, usual.JobBytes),
	}
}

// CheckCaps says which cap of a top-level namespace that holds held has no room for more.
func (n *Namespace) CheckCaps(held, more Tally) error {
	caps := n.Caps()
	for _, c := range []struct {
		key             string
		held, more, cap int
	}{
		{"namespaces", held.Namespaces, more.Namespaces, caps.Namespaces},
		{"jobs", held.Jobs, more.Jobs, caps.Jobs},
		{"waiting_allocations", held.WaitingAllocs, more.WaitingAllocs, caps.WaitingAllocs},
		{"acl_objects", held.ACLObjects, more.ACLObjects, caps.ACLObjects},
		{"variable_bytes", held.VariableBytes, more.VariableBytes, caps.VariableBytes},
		{"job_bytes", held.JobBytes, more.JobBytes, caps.JobBytes},
	} {
		if c.more > 0 && c.held+c.more > c.cap {
			return refusal.Conflict.Errorf("this would take namespace %q past its cap of %d %s: a cluster admin can raise it in the caps block", n.Name, c.cap, c.key)
		}
	}
	return nil
}
