package jobspec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
)

// syntax is a block as it is written, where that differs from the api struct
// that it fills. It embeds that struct as its first field, and adds or
// replaces fields.
type syntax interface {
	// finish moves what was written into the embedded struct.
	finish() error
}

var syntaxes = map[reflect.Type]reflect.Type{
	reflect.TypeFor[api.Task]():       reflect.TypeFor[taskSyntax](),
	reflect.TypeFor[api.Constraint](): reflect.TypeFor[constraintSyntax](),
	reflect.TypeFor[api.Affinity]():   reflect.TypeFor[affinitySyntax](),
}

// syntaxOf returns the struct whose tags describe the block for an api struct.
func syntaxOf(t reflect.Type) reflect.Type {
	if s, ok := syntaxes[t]; ok {
		return s
	}
	return t
}

// inherited holds the blocks that a job or group sets for its tasks.
type inherited struct {
	Vault   *api.Vault    `hcl:"vault,block"`
	Secrets []*api.Secret `hcl:"secret,block"`
}

func (in inherited) passTo(tasks []*api.Task) {
	for _, task := range tasks {
		if task.Vault == nil && in.Vault != nil {
			task.Vault = new(*in.Vault)
		}
		task.Secrets = append(task.Secrets, in.Secrets...)
	}
}

type jobSyntax struct {
	api.Job
	inherited
	Label      string        `hcl:",label"`
	TaskGroups []groupSyntax `hcl:"group,block"`
	Tasks      []*api.Task   `hcl:"task,block"`
}

type groupSyntax struct {
	api.TaskGroup
	inherited
	Name string `hcl:",label"`
}

func (p *parser) decodeJob(b block) (*api.Job, error) {
	var written jobSyntax
	if err := p.decodeStruct(b, reflect.ValueOf(&written).Elem()); err != nil {
		return nil, err
	}
	job := &written.Job
	job.ID = cmp.Or(job.ID, new(written.Label))
	job.Name = cmp.Or(job.Name, new(written.Label))

	var groups []groupSyntax
	for _, task := range written.Tasks {
		groups = append(groups, groupSyntax{Name: task.Name, TaskGroup: api.TaskGroup{Tasks: []*api.Task{task}}})
	}
	shared := written.size()
	for _, g := range append(groups, written.TaskGroups...) {
		// Each task's copy is sent and stored, so it is paid for.
		if err := p.spend(float64(len(g.Tasks)) * (shared + g.size())); err != nil {
			return nil, overLimit(b.DefRange, err)
		}
		g.passTo(g.Tasks)
		written.passTo(g.Tasks)
		g.TaskGroup.Name = &g.Name
		job.TaskGroups = append(job.TaskGroups, &g.TaskGroup)
	}
	return job, nil
}

func (in inherited) size() float64 {
	encoded, _ := json.Marshal(in) // of plain data, so it cannot fail
	return float64(len(encoded))
}

func (g *groupSyntax) finish() error {
	reserveStaticPorts(g.Networks)
	if g.Scaling == nil {
		return nil
	}
	if g.Scaling.Max == nil {
		return errors.New(`its scaling block needs "max"`)
	}
	return setScalingType(g.Scaling, api.ScalingPolicyTypeHorizontal)
}

type taskSyntax struct {
	api.Task
	ScalingPolicies []taskScaling `hcl:"scaling,block"`
}

type taskScaling struct {
	api.ScalingPolicy
	Resource string `hcl:",label"`
}

func (t *taskSyntax) finish() error {
	if t.Resources != nil {
		reserveStaticPorts(t.Resources.Networks)
	}
	if i := slices.IndexFunc(t.Identities, isDefaultIdentity); i >= 0 {
		t.Identity = t.Identities[i]
		t.Identities = slices.Delete(t.Identities, i, i+1)
	}
	for i, s := range t.ScalingPolicies {
		if slices.ContainsFunc(t.ScalingPolicies[:i], func(o taskScaling) bool { return o.Resource == s.Resource }) {
			return fmt.Errorf("it has two scaling %q blocks", s.Resource)
		}
		t.Task.ScalingPolicies = append(t.Task.ScalingPolicies, &s.ScalingPolicy)
	}
	return nil
}

func isDefaultIdentity(id *api.WorkloadIdentity) bool { return id.Name == "" || id.Name == "default" }

func (s *taskScaling) finish() error {
	if s.Resource != "cpu" && s.Resource != "mem" {
		return fmt.Errorf(`its label must be "cpu" or "mem", not %q`, s.Resource)
	}
	return setScalingType(&s.ScalingPolicy, "vertical_"+s.Resource)
}

func setScalingType(policy *api.ScalingPolicy, want string) error {
	if policy.Type = cmp.Or(policy.Type, want); policy.Type != want {
		return fmt.Errorf("the scaling type here is %q, not %q", want, policy.Type)
	}
	return nil
}

// reserveStaticPorts sorts the port blocks, which all arrive as dynamic.
func reserveStaticPorts(networks []*api.NetworkResource) {
	for _, network := range networks {
		ports := network.DynamicPorts
		network.DynamicPorts = nil
		for _, port := range ports {
			if port.Value > 0 {
				network.ReservedPorts = append(network.ReservedPorts, port)
			} else {
				network.DynamicPorts = append(network.DynamicPorts, port)
			}
		}
	}
}

// fillDefaults sets the defaults that Nomad's parser does in a decoded block.
func fillDefaults(decoded any) {
	switch b := decoded.(type) {
	case *api.PeriodicConfig:
		if b.Spec != nil || b.Specs != nil {
			b.SpecType = new(api.PeriodicSpecCron)
		}
	case *api.Template:
		b.ChangeMode = cmp.Or(b.ChangeMode, new("restart"))
		b.Perms = cmp.Or(b.Perms, new("0644"))
		b.Splay = cmp.Or(b.Splay, new(5*time.Second))
		b.ErrMissingKey = cmp.Or(b.ErrMissingKey, new(false))
	case *api.ChangeScript:
		b.Timeout = cmp.Or(b.Timeout, new(5*time.Second))
		b.FailOnError = cmp.Or(b.FailOnError, new(false))
	case *api.Vault:
		b.Env = cmp.Or(b.Env, new(true))
		b.DisableFile = cmp.Or(b.DisableFile, new(false))
		b.ChangeMode = cmp.Or(b.ChangeMode, new("restart"))
	}
}
