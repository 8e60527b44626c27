package checks

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"drover/drivers"
	"drover/internal/model"
)

// definition is a check with its references resolved.
type definition struct {
	model.Check
	service, owner string // the service's name, and the task that declared it
	target         string // the host and port to dial
	fault          string // why it can never pass
}

func (a *Alloc) instance(spec *model.ServiceSpec) (model.Instance, error) {
	expand := func(text string) string { return a.Expand(spec.Task, text) }
	tags, meta := spec.Tags, spec.Meta
	if a.Canary && len(spec.CanaryTags) > 0 {
		tags = spec.CanaryTags
	}
	if a.Canary && len(spec.CanaryMeta) > 0 {
		meta = spec.CanaryMeta
	}
	host, port, err := a.locate(spec.Task, spec.AddressMode, expand(spec.Port))
	if err != nil {
		return model.Instance{}, err
	}
	in := model.Instance{
		Name: expand(spec.Name), Task: spec.Task, Address: cmp.Or(expand(spec.Address), host), Port: int(port),
		Tags: expandAll(tags, expand),
	}
	if len(meta) > 0 {
		in.Meta = make(map[string]string, len(meta))
		for key, value := range meta {
			in.Meta[expand(key)] = expand(value)
		}
	}
	return in, in.Validate()
}

func expandAll(texts []string, expand func(string) string) (expanded []string) {
	for _, text := range texts {
		expanded = append(expanded, expand(text))
	}
	return expanded
}

// inner returns the address that a task has to itself or shares with its group, if any.
func (a *Alloc) inner(task string) string {
	if run := a.Running[task]; run != nil {
		return cmp.Or(run.Address(), a.Address)
	}
	return a.Address
}

// locate returns where a port, given as a label or a number, is in an address mode.
// Tasks that share the node's network have its address in every mode.
func (a *Alloc) locate(task, mode, port string) (string, uint16, error) {
	inner := ""
	if mode == "alloc" || mode == "driver" {
		inner = a.inner(task)
	}
	if p, found := a.labelled(task, port); found {
		if inner != "" {
			return inner, cmp.Or(p.To, p.Host), nil
		}
		return cmp.Or(p.Address, a.NodeAddress), p.Host, nil
	}
	number, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
	if err != nil {
		return "", 0, fmt.Errorf("the group has no port labelled %.64q", port)
	}
	return cmp.Or(inner, a.NodeAddress), uint16(number), nil
}

// labelled prefers the task's own port to the group's, and that to another task's.
func (a *Alloc) labelled(task, label string) (drivers.Port, bool) {
	best := -1
	for i, p := range a.Group.Ports {
		switch {
		case p.Label != label:
		case p.Task == task:
			return a.Ports[i], true
		case p.Task == "" || best < 0:
			best = i
		}
	}
	if best < 0 {
		return drivers.Port{}, false
	}
	return a.Ports[best], true
}

// target returns what a check dials, which is always the allocation's own: a
// service's address is only advertised.
func (a *Alloc) target(task, mode, port string) (string, error) {
	host, number, err := a.locate(task, mode, port)
	if err != nil {
		return "", err
	}
	held := slices.IndexFunc(a.Ports, func(p drivers.Port) bool { return p.Host == number })
	_, labelled := a.labelled(task, port)
	switch inner := a.inner(task); {
	case number == 0:
		return "", errors.New("neither the check nor its service has a port")
	case labelled || (inner != "" && host == inner):
	case held >= 0:
		host = cmp.Or(a.Ports[held].Address, a.NodeAddress)
	case inner != "":
		host = inner
	default:
		return "", fmt.Errorf("port %d of the node is not this allocation's: declare it in the network block with static = %[1]d", number)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(number))), nil
}

func (a *Alloc) define(spec *model.ServiceSpec, service string, c model.Check) definition {
	c.Task = cmp.Or(c.Task, spec.Task)
	expand := func(text string) string { return a.Expand(c.Task, text) }
	for _, text := range []*string{&c.Name, &c.Protocol, &c.Method, &c.Path, &c.Body, &c.TLSServerName, &c.Command} {
		*text = expand(*text)
	}
	c.Name, c.Args = cmp.Or(c.Name, fmt.Sprintf("service: %q check", service)), expandAll(c.Args, expand)
	header := make(map[string][]string, len(c.Header))
	for name, values := range c.Header {
		header[expand(name)] = expandAll(values, expand)
	}
	c.Header = header

	def := definition{Check: c, service: service, owner: spec.Task}
	if c.Type != model.CheckScript {
		var err error
		if def.target, err = a.target(spec.Task, c.AddressMode, expand(cmp.Or(c.Port, spec.Port))); err != nil {
			def.fault = err.Error()
		}
	}
	return def
}
