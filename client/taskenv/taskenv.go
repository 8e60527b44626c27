// Package taskenv builds a task's environment and resolves its ${...} references.
package taskenv

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ryanuber/go-glob"

	"drover/client/allocdir"
	"drover/drivers"
	"drover/internal/model"
)

// alwaysDenied is the agent's own settings, and what is true only of its process.
var alwaysDenied = []string{"DROVER_*", "NOMAD_*", "NOTIFY_SOCKET", "PWD", "OLDPWD", "_"}

// defaultDenied is the names that credentials usually have.
var defaultDenied = []string{
	"*_TOKEN", "*_TOKEN_FILE", "*_SECRET", "*_SECRET_*", "*_PASSWORD", "*_API_KEY",
	"AWS_ACCESS_KEY_ID", "CONSUL_HTTP_AUTH", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS", "SSH_AUTH_SOCK",
}

// Inherited returns the variables of environ that tasks get. A denylist that is
// not nil replaces the default one; a * in it matches any run of characters.
func Inherited(environ, denylist []string) map[string]string {
	if denylist == nil {
		denylist = defaultDenied
	}
	denied := slices.Concat(alwaysDenied, denylist)
	inherited := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(denied, func(pattern string) bool { return glob.Glob(pattern, name) }) {
			inherited[name] = value
		}
	}
	return inherited
}

// Placement is an allocation on its node.
type Placement struct {
	Node      model.NodeFacts
	Inherited map[string]string

	ID        model.ID
	Namespace string
	Job       *model.Job // with the allocation's group alone
	Index     int
	Ports     []uint16
	Hardware  *model.Hardware
	Gang      *model.Gang
	Dir       allocdir.Dir
	// Address is the allocation's own, if its network gives it one.
	Address string
	// Isolated means that the task sees its folders where drivers.Driver says, and inherits nothing.
	Isolated bool
}

// HostAddress returns the node's address that a port is on.
func (p Placement) HostAddress(port model.Port) string {
	if port.HostNetwork == "" {
		return p.Node.Address
	}
	return p.Node.HostNetworks[Env{node: p.Node, spent: new(atomic.Int64)}.Expand(port.HostNetwork)]
}

// Env is a task's variables.
type Env struct {
	Vars map[string]string
	node model.NodeFacts
	// spent counts the bytes that references have come to, since each level of them can multiply the last.
	spent *atomic.Int64
}

const maxResolved = 16 << 20

// Err says that some references were left as written, because they came to too much.
func (e Env) Err() error {
	if e.spent.Load() > maxResolved {
		return fmt.Errorf("the task's ${...} references come to more than %d MiB", maxResolved>>20)
	}
	return nil
}

// ForGroup returns what the references of the group's own blocks resolve in.
func ForGroup(p Placement) Env {
	p.Inherited = nil
	return Build(p, &model.Task{Meta: p.Job.Groups[0].Meta}, nil)
}

// Build returns the environment of one task of the allocation. given is the
// variables of its templates and identities, which its env block may use but not replace.
func Build(p Placement, task *model.Task, given map[string]string) Env {
	env := Env{Vars: map[string]string{}, node: p.Node, spent: new(atomic.Int64)}
	if !p.Isolated {
		maps.Copy(env.Vars, p.Inherited)
	}
	env.setRuntime(p, task)
	env.setFolders(p, task.Name)
	env.setPorts(p, task)
	env.setGPUs(p, task)
	env.setGang(p.Gang)
	maps.Copy(env.Vars, given)

	meta := env.resolve(task.Meta, env.Lookup)
	for _, rename := range []func(string) string{strings.ToUpper, strings.Clone} { // a key as written wins
		for _, key := range slices.Sorted(maps.Keys(meta)) {
			env.set("NOMAD_META_"+rename(key), meta[key])
		}
	}

	// The task's own variables may refer to each other, one step deep.
	siblings := env.resolve(task.Env, env.Lookup)
	own := env.resolve(task.Env, func(name string) (string, bool) {
		if value, found := env.Lookup(name); found {
			return value, true
		}
		value, found := siblings[name]
		return value, found && !strings.Contains(value, "${"+name+"}")
	})
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env.set(name, own[name])
	}
	maps.Copy(env.Vars, given)
	return env
}

func (e Env) setRuntime(p Placement, task *model.Task) {
	group := p.Job.Groups[0]
	maps.Copy(e.Vars, map[string]string{
		"NOMAD_CPU_LIMIT":      strconv.FormatInt(task.CPU, 10),
		"NOMAD_MEMORY_LIMIT":   strconv.FormatInt(task.MemoryMB, 10),
		"NOMAD_ALLOC_ID":       p.ID.String(),
		"NOMAD_SHORT_ALLOC_ID": p.ID.String()[:8],
		"NOMAD_ALLOC_NAME":     model.AllocName(p.Job.ID, group.Name, p.Index),
		"NOMAD_ALLOC_INDEX":    strconv.Itoa(p.Index),
		"NOMAD_TASK_NAME":      task.Name,
		"NOMAD_GROUP_NAME":     group.Name,
		"NOMAD_JOB_ID":         p.Job.ID,
		"NOMAD_JOB_NAME":       p.Job.Name,
		"NOMAD_NAMESPACE":      p.Namespace,
		"NOMAD_DC":             p.Node.Datacenter,
		"NOMAD_REGION":         p.Node.Region,
	})
	if launch := p.Job.Launch; launch != nil {
		e.Vars["NOMAD_JOB_PARENT_ID"] = launch.Parent
	}
	if task.MemoryMaxMB > 0 {
		e.Vars["NOMAD_MEMORY_MAX_LIMIT"] = strconv.FormatInt(task.MemoryMaxMB, 10)
	}
	if cores, _ := p.Hardware.Of(group, task.Name); len(cores) > 0 {
		e.Vars["NOMAD_CPU_CORES"] = drivers.CoreList(cores)
		e.Vars["NOMAD_CPU_LIMIT"] = strconv.FormatInt(p.Hardware.CPU*int64(len(cores))/int64(len(p.Hardware.Cores)), 10)
	}
}

// maxSocketPath is the longest path that a program can connect to.
const maxSocketPath = 107

func (e Env) setFolders(p Placement, task string) {
	shared, local, secrets := p.Dir.Shared(), p.Dir.Local(task), p.Dir.Secrets(task)
	if p.Isolated {
		shared, local, secrets = drivers.SharedPath, drivers.LocalPath, drivers.SecretsPath
	}
	socket := secrets + "/" + allocdir.SocketName
	if len(socket) > maxSocketPath { // a task starts in its own folder
		socket = "/proc/self/cwd/secrets/" + allocdir.SocketName
	}
	e.Vars["NOMAD_ALLOC_DIR"], e.Vars["NOMAD_TASK_DIR"], e.Vars["NOMAD_SECRETS_DIR"] = shared, local, secrets
	e.Vars["NOMAD_UNIX_ADDR"] = "unix://" + socket
}

func (e Env) setPorts(p Placement, task *model.Task) {
	for i, port := range p.Job.Groups[0].Ports {
		host, inner := strconv.Itoa(int(p.Ports[i])), strconv.Itoa(int(cmp.Or(port.To, p.Ports[i])))
		ip := p.HostAddress(port)
		address := net.JoinHostPort(ip, host)
		label := port.Label
		if port.Task != "" && port.Task != task.Name {
			label, inner = port.Task+"_"+label, host
		}
		e.set("NOMAD_IP_"+label, ip)
		e.set("NOMAD_PORT_"+label, inner)
		e.set("NOMAD_ADDR_"+label, address)
		e.set("NOMAD_HOST_PORT_"+label, host)
		// Nomad leaves the label of these as written, so they get both spellings.
		asWritten := map[string]string{"NOMAD_HOST_IP_": ip, "NOMAD_HOST_ADDR_": address, "NOMAD_ALLOC_PORT_": inner}
		if p.Address != "" {
			asWritten["NOMAD_ALLOC_IP_"], asWritten["NOMAD_ALLOC_ADDR_"] = p.Address, net.JoinHostPort(p.Address, inner)
			asWritten["NOMAD_ALLOC_INTERFACE_"] = "eth0"
		}
		for prefix, value := range asWritten {
			e.set(prefix+label, value)
			e.Vars[prefix+label] = value
		}
	}
}

var (
	notInName = regexp.MustCompile(`[^a-zA-Z0-9_.]`)
	reference = regexp.MustCompile(`\$\{[a-zA-Z0-9_.\-/]+\}`)
)

func variableName(name string) string { return notInName.ReplaceAllLiteralString(name, "_") }

func (e Env) set(name, value string) { e.Vars[variableName(name)] = value }

// Lookup finds a variable, or a fact of the node.
func (e Env) Lookup(name string) (string, bool) {
	if value, found := e.node.Lookup(name); found {
		return value, true
	}
	if strings.HasPrefix(name, "NOMAD_") || strings.HasPrefix(name, "DROVER_GANG_PORT_") { // elsewhere a dash is the shell's ${NAME-default}
		name = variableName(name)
	}
	value, found := e.Vars[name]
	return value, found
}

// Expand replaces each ${...} that names a variable or a fact of the node. Any
// other stays as it is, since it may be meant for a shell.
func (e Env) Expand(text string) string { return e.expand(text, e.Lookup) }

func (e Env) resolve(values map[string]string, lookup func(string) (string, bool)) map[string]string {
	resolved := make(map[string]string, len(values))
	for key, value := range values {
		resolved[e.Expand(key)] = e.expand(value, lookup)
	}
	return resolved
}

func (e Env) expand(text string, lookup func(string) (string, bool)) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, found := lookup(match[len("${") : len(match)-len("}")]); found && e.spent.Add(int64(len(value))) <= maxResolved {
			return value
		}
		return match
	})
}
