package acl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// words is what one kind of block may say, besides deny.
type words struct {
	block        string
	levels       map[string]Set // of its policy key
	capabilities map[string]Set // each with those that it implies
}

// all returns every permission that the block can give.
func (w *words) all() (all Set) {
	for _, table := range []map[string]Set{w.levels, w.capabilities} {
		for _, s := range table {
			all = all.Or(s)
		}
	}
	return all
}

// A vocabulary is a type that stands for a kind of block. Words are looked up as
// they are decoded, which is when their line is known.
type vocabulary interface{ words() *words }

type (
	namespaceWords struct{}
	pathWords      struct{}
	poolWords      struct{}
	mountWords     struct{}
	nodeWords      struct{}
	agentWords     struct{}
	operatorWords  struct{}
	quotaWords     struct{}
	pluginWords    struct{}
	sentinelWords  struct{}
)

func (namespaceWords) words() *words { return inNamespace }
func (pathWords) words() *words      { return inPath }
func (poolWords) words() *words      { return inPool }
func (mountWords) words() *words     { return inHostVolume }
func (nodeWords) words() *words      { return inNode }
func (agentWords) words() *words     { return inAgent }
func (operatorWords) words() *words  { return inOperator }
func (quotaWords) words() *words     { return inQuota }
func (pluginWords) words() *words    { return inPlugin }
func (sentinelWords) words() *words  { return inSentinel }

var (
	inNamespace = namespaceTable()
	inPath      = &words{capabilities: map[string]Set{
		"read": SetOf(ReadVariables, ListVariables), "list": SetOf(ListVariables),
		"write": SetOf(WriteVariables), "destroy": SetOf(DestroyVariables),
	}}
	inPool       = readWrite("node_pool", ReadPool, WritePool, DeletePool).naming(span(ReadPool, MountReadOnly))
	inHostVolume = readWrite("host_volume", MountReadOnly, MountReadWrite).naming(SetOf(MountReadOnly, MountReadWrite))
	inNode       = readWrite("node", ReadNode, WriteNode)
	inAgent      = readWrite("agent", ReadAgent, WriteAgent)
	inQuota      = readWrite("quota", ReadQuota, WriteQuota)
	inOperator   = readWrite("operator", ReadOperator, ManageRaft, ConfigureScheduler, ReadKeyring, RotateKeyring, DeleteKeyring).
			naming(span(ReadOperator, ReadQuota))
	inPlugin = &words{block: "plugin", levels: map[string]Set{
		"list": SetOf(ListPlugins), "read": SetOf(ListPlugins, ReadPlugin), "write": SetOf(ListPlugins, ReadPlugin, WritePlugin),
	}}
	inSentinel = &words{
		block:  "sentinel",
		levels: map[string]Set{"read": SetOf(ReadSentinel), "write": SetOf(ReadSentinel, SubmitSentinel, DeleteSentinel)},
		capabilities: map[string]Set{
			"sentinel-read": SetOf(ReadSentinel), "sentinel-submit": SetOf(SubmitSentinel), "sentinel-delete": SetOf(DeleteSentinel),
		},
	}
)

func readWrite(block string, read Permission, write ...Permission) *words {
	return &words{block: block, levels: map[string]Set{"read": SetOf(read), "write": SetOf(write...).Or(SetOf(read))}}
}

// naming lets the block give each of the permissions by its name.
func (w *words) naming(permissions Set) *words {
	w.capabilities = map[string]Set{}
	for p := range permissions.All() {
		w.capabilities[strings.TrimPrefix(p.String(), w.block+":")] = SetOf(p)
	}
	return w
}

// namespaceTable follows Nomad, where no policy level gives anything on variables.
func namespaceTable() *words {
	w := (&words{block: "namespace"}).naming(Admin.Without(inPath.all()))
	union := func(names string) (s Set) {
		for name := range strings.FieldsSeq(names) {
			s = s.Or(w.capabilities[name])
		}
		return s
	}
	for _, implying := range []string{ // the first of each gives the rest
		`submit-job register-job plan-job deregister-job purge-job gc-allocation revert-job evaluate-job tag-job-version
		stable-job force-periodic-job fail-deployment pause-deployment promote-deployment unblock-deployment
		cancel-deployment set-alloc-health-deployment pause-allocation delete-service-registration`,
		"host-volume-create host-volume-read",
		"host-volume-register host-volume-create",
		"host-volume-write host-volume-register host-volume-delete",
	} {
		w.capabilities[strings.Fields(implying)[0]] = union(implying)
	}
	scaling := union("read-job list-scaling-policies read-scaling-policy read-job-scaling")
	read := scaling.Or(union("list-jobs parse-job csi-list-volume csi-read-volume host-volume-read"))
	scale := scaling.Or(union("scale-job submit-recommendation"))
	write := read.Or(scale).Or(union(`submit-job dispatch-job read-logs read-fs alloc-exec alloc-lifecycle
		csi-mount-volume csi-write-volume host-volume-create`))
	w.levels = map[string]Set{"read": read, "scale": scale, "write": write, "admin": Admin}
	return w
}

// meaning is what one word gives.
type meaning struct {
	grant Set
	deny  bool
}

// level is the value of a policy key, and capability one of a capabilities list.
type (
	level[V vocabulary]      struct{ meaning }
	capability[V vocabulary] struct{ meaning }
)

func (l *level[V]) UnmarshalText(text []byte) error {
	var v V
	return l.lookUp(string(text), v.words().levels, "capabilities")
}

func (c *capability[V]) UnmarshalText(text []byte) error {
	var v V
	return c.lookUp(string(text), v.words().capabilities, "policy")
}

// lookUp finds a word in a table. A block with no such table has the other key only.
func (m *meaning) lookUp(word string, table map[string]Set, otherKey string) error {
	grant, known := table[word]
	*m = meaning{grant, word == "deny"}
	switch {
	case table == nil:
		return fmt.Errorf("this block takes only the key %s", otherKey)
	case known || m.deny:
		return nil
	}
	choices := append(slices.Sorted(maps.Keys(table)), "deny")
	word = fmt.Sprintf("%.40s", word)
	closest := slices.MinFunc(choices, func(a, b string) int {
		return levenshtein.Distance(word, a, nil) - levenshtein.Distance(word, b, nil)
	})
	const fewEnoughToList = 6
	if len(choices) <= fewEnoughToList {
		return fmt.Errorf("%q is not one of %s", word, strings.Join(choices, ", "))
	}
	return fmt.Errorf("unknown capability %q; did you mean %s?", word, closest)
}
