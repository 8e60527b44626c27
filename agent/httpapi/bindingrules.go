package httpapi

import (
	"cmp"

	"github.com/hashicorp/nomad/api"

	"drover/acl"
	"drover/agent/login"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
	"drover/tenancy"
)

const bindingRuleKind = "ACL binding rule"

// ruleSpec reads a request. As in Nomad, an update keeps the method, type and name that it leaves empty.
func (c *call) ruleSpec(in *api.ACLBindingRule) (spec tenancy.BindingRuleSpec, err error) {
	spec = tenancy.BindingRuleSpec{
		Method: in.AuthMethod, Description: in.Description, Selector: in.Selector, Type: acl.BindType(in.BindType), Name: in.BindName,
	}
	id := cmp.Or(c.name, in.ID)
	if id == "" {
		return spec, nil
	}
	if cmp.Or(in.ID, id) != id {
		return spec, refusal.Invalid.Errorf("the binding rule's ID is not that in the path")
	}
	rule, err := c.bindingRule(id)
	if err != nil {
		return spec, err
	}
	was := c.view.BindingRule(rule)
	spec.ID, spec.Method, spec.Type = rule.ID, cmp.Or(spec.Method, was.AuthMethod), cmp.Or(spec.Type, rule.Type)
	if spec.Type != acl.BindManagement {
		spec.Name = cmp.Or(spec.Name, was.BindName)
	}
	return spec, nil
}

func (c *call) bindingRule(text string) (*acl.BindingRule, error) {
	id, err := parseID(bindingRuleKind, text)
	if err != nil {
		return nil, err
	}
	return c.request().BindingRule(id)
}

func putBindingRule(c *call, in *api.ACLBindingRule) (*api.ACLBindingRule, error) {
	spec, err := c.ruleSpec(in)
	if err != nil {
		return nil, err
	}
	// Parsing a selector is too slow for the operation, which refuses a method that is not found here.
	method, missing := c.request().AuthMethod(spec.Method)
	if missing == nil {
		if err := login.CheckRule(method, spec.Selector, spec.Name); err != nil {
			return nil, err
		}
	}
	command, err := administer(c, func(r tenancy.Request) (*state.PutACL, error) { return r.PutBindingRule(spec) })
	if err != nil {
		return nil, err
	}
	return c.view.BindingRule(cmp.Or(c.state.BindingRule(command.BindingRule.ID), command.BindingRule)), nil
}

func deleteBindingRule(c *call) (nothing, error) {
	id, err := c.id(bindingRuleKind)
	if err != nil {
		return nothing{}, err
	}
	return change(c, func(r tenancy.Request) (*state.DeleteACL, error) { return r.DeleteBindingRule(id) })
}

func theBindingRule(c *call) (*acl.BindingRule, mark, error) {
	at := c.tableMark(state.BindingRules)
	rule, err := c.bindingRule(c.name)
	if err == nil {
		at.index = rule.ModifyIndex
	}
	return rule, at, err
}

func showBindingRule(c *call, rule *acl.BindingRule) (*api.ACLBindingRule, error) {
	return c.view.BindingRule(rule), nil
}

func listBindingRules(c *call, _ state.Table) (listing[acl.BindingRule], error) {
	l := listByID(c, c.state.BindingRules, func(rule *acl.BindingRule) model.ID { return rule.ID })
	l.rows = where(l.rows, func(rule *acl.BindingRule) bool { return c.request().SeesAuth(rule.Owner) })
	l.item, l.whole = shown(c.view.BindingRuleStub), shown(c.view.BindingRule)
	return l, nil
}
