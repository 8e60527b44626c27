package tenancy

import (
	"cmp"
	"fmt"
	"strings"

	"drover/acl"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/state"
)

const maxRulesPerMethod = 256

// RulesOf returns the binding rules of an auth method.
func (r Request) RulesOf(method model.ID) (rules []*acl.BindingRule) {
	for rule := range r.State.BindingRules(model.ID{}) {
		if rule.Method == method {
			rules = append(rules, rule)
		}
	}
	return rules
}

// lookedUp reports whether a templated rule could find an object of owner's by its name.
func (r Request) lookedUp(kind acl.BindType, owner model.NamespaceID) bool {
	for rule := range r.State.BindingRules(model.ID{}) {
		if rule.Type == kind && rule.Target.IsZero() && acl.OwnedWithin(r.State, owner, rule.Owner) {
			return true
		}
	}
	return false
}

// PutAuthMethod creates or changes an auth method. edit is given a copy of what is
// stored, or one with CreateIndex 0, with Delegated set; it sets and checks all but
// Object and Issuance. Whoever sets its keys can log in as anyone, so a change is a
// grant of all that its binding rules give.
func (r Request) PutAuthMethod(name string, edit func(*acl.AuthMethod) error) (*state.PutACL, error) {
	at, err := r.homeOf("auth method", name, "", acl.ManageAuth)
	if err != nil {
		return nil, err
	}
	now := &acl.AuthMethod{Object: acl.Object{ID: model.NewID(), Owner: idOf(at.owner), Name: at.name}}
	if was := r.State.AuthMethodNamed(now.Owner, now.Name); was != nil {
		if err := r.checkRulesOf(was); err != nil {
			return nil, err
		}
		*now = *was
	}
	now.Delegated = !r.Caller.IsManagement()
	if now.Issuance, err = r.issuance(now.Issuance); err != nil {
		return nil, err
	}
	if err := edit(now); err != nil {
		return nil, err
	}

	longest, setBy := r.State.Chain(at.owner).MaxTokenTTL()
	switch {
	case now.MaxTokenTTL <= 0:
		return nil, refusal.Invalid.Errorf("an auth method needs a MaxTokenTTL")
	case longest > 0 && now.MaxTokenTTL > longest:
		return nil, refusal.Invalid.Errorf("a MaxTokenTTL of %v passes the max_token_ttl of %v, which namespace %q sets", now.MaxTokenTTL, longest, setBy)
	case now.Default && at.owner != nil:
		return nil, refusal.Invalid.Errorf("an auth method that a namespace owns cannot be the default")
	}
	for other := range r.State.AuthMethods() {
		if now.Default && other.Default && other.ID != now.ID {
			return nil, refusal.Conflict.Errorf("default ACL auth method already exists: %s", other.Name)
		}
	}
	return &state.PutACL{Act: r.Act("auth-method.write", at.whole(), now.Type, at.owner), Method: now}, nil
}

func (r Request) checkRulesOf(method *acl.AuthMethod) error {
	for _, rule := range r.RulesOf(method.ID) {
		// Whoever signs the claims picks which rules match, so may take each or leave it.
		if err := cmp.Or(r.checkRule(rule, false), r.checkRule(rule, true)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteAuthMethod deletes an auth method, its binding rules and the tokens of its logins.
func (r Request) DeleteAuthMethod(name string) (*state.DeleteACL, error) {
	was, err := r.AuthMethod(name)
	if err != nil {
		return nil, err
	}
	if err := r.checkRulesOf(was); err != nil {
		return nil, err
	}
	return &state.DeleteACL{Act: r.Act("auth-method.delete", r.Name(&was.Object), "", r.State.Namespace(was.Owner)), Method: was.ID}, nil
}

// BindingRuleSpec is a binding rule as a user writes it. The caller has checked the syntax of Selector and Name.
type BindingRuleSpec struct {
	ID          model.ID // zero for a new one
	Method      string
	Description string
	Selector    string
	Type        acl.BindType
	Name        string
}

// PutBindingRule creates or changes a binding rule.
func (r Request) PutBindingRule(spec BindingRuleSpec) (*state.PutACL, error) {
	method, err := r.AuthMethod(spec.Method)
	if err != nil {
		return nil, badLink("auth method", spec.Method, err)
	}
	now := &acl.BindingRule{
		ID: model.NewID(), Method: method.ID, Owner: method.Owner,
		Description: spec.Description, Selector: spec.Selector, Type: spec.Type, Name: spec.Name,
	}
	if owner := r.State.Namespace(method.Owner); owner != nil {
		now.OwnerName = owner.Name
	}
	var was *acl.BindingRule
	if !spec.ID.IsZero() {
		if was, err = r.BindingRule(spec.ID); err != nil {
			return nil, err
		}
		if now.ID, now.Issuance = was.ID, was.Issuance; now.Name == was.Name {
			now.OwnerName = was.OwnerName
		}
	}
	switch {
	case was != nil && was.Method != method.ID:
		return nil, refusal.Invalid.Errorf("a binding rule cannot change its auth method")
	case was == nil && len(r.RulesOf(method.ID)) >= maxRulesPerMethod:
		return nil, refusal.Invalid.Errorf("an auth method has at most %d binding rules", maxRulesPerMethod)
	case len(spec.Description) > maxDescription:
		return nil, refusal.Invalid.Errorf("a binding rule's description is at most %d bytes", maxDescription)
	}
	if now.Issuance, err = r.issuance(now.Issuance); err != nil {
		return nil, err
	}
	if now.Target, err = r.target(now); err != nil {
		return nil, err
	}
	// A new selector changes who is given the old policies, and who is not.
	if err := cmp.Or(r.checkGoing(was), r.checkRule(now, false)); err != nil {
		return nil, err
	}
	return &state.PutACL{Act: r.ruleAct("binding-rule.write", now), BindingRule: now}, nil
}

func (r Request) ruleAct(action string, rule *acl.BindingRule) state.Act {
	detail := fmt.Sprintf("binds %s %s for %s", rule.Type, rule.Name, r.Name(&r.State.AuthMethod(rule.Method).Object))
	return r.Act(action, rule.ID.String(), detail, r.State.Namespace(rule.Owner))
}

// target returns the ID of what a rule names, or zero if that is looked up at each login.
func (r Request) target(rule *acl.BindingRule) (model.ID, error) {
	switch {
	case rule.Type == acl.BindManagement && (rule.Owner != 0 || rule.Name != ""):
		return model.ID{}, refusal.Invalid.Errorf("only an auth method of the cluster's can bind management, and that takes no bind name")
	case rule.Type == acl.BindManagement:
		return model.ID{}, nil
	case rule.Type != acl.BindPolicy && rule.Type != acl.BindRole:
		return model.ID{}, refusal.Invalid.Errorf("the bind type must be role, policy or management, not %.32q", rule.Type)
	case rule.Name == "":
		return model.ID{}, refusal.Invalid.Errorf("a binding rule needs a bind name")
	case strings.Contains(rule.Name, "${"):
		return model.ID{}, nil
	case rule.Type == acl.BindPolicy:
		policy, err := r.linkPolicy(rule.Name, rule.Owner)
		if err != nil {
			return model.ID{}, err
		}
		return policy.ID, nil
	}
	role, err := r.RoleNamed(rule.Name)
	if err != nil {
		return model.ID{}, badLink("role", rule.Name, err)
	}
	return role.ID, r.checkOwned("role", &role.Object, rule.Owner)
}

func (r Request) givenBy(rule *acl.BindingRule) []*acl.Policy {
	return acl.Linked(r.State, []model.ID{rule.Target}, []model.ID{rule.Target})
}

// checkGoing checks that a rule, if not nil, may cease to match. One that a delegate
// wrote also ends what the other rules let its logins manage.
func (r Request) checkGoing(rule *acl.BindingRule) error {
	if rule == nil {
		return nil
	}
	if rule.ManageUntil != 0 {
		for _, other := range r.RulesOf(rule.Method) {
			if other.Target.IsZero() || acl.Manages(r.givenBy(other)) {
				if err := r.checkRule(other, false); err != nil {
					return err
				}
			}
		}
	}
	return r.checkRule(rule, true)
}

// checkRule checks that later logins may come to get what a rule gives, or cease to.
func (r Request) checkRule(rule *acl.BindingRule, going bool) error {
	grant := acl.Grant{Scope: r.State.Namespace(rule.Owner), Shared: true, Unbounded: rule.Target.IsZero()}
	if grant.After = r.givenBy(rule); going {
		grant.Before, grant.After = grant.After, nil
	}
	return checkGrant(r.Caller, grant)
}

// DeleteBindingRule deletes a binding rule. Tokens that it gave stay.
func (r Request) DeleteBindingRule(id model.ID) (*state.DeleteACL, error) {
	was, err := r.BindingRule(id)
	if err != nil {
		return nil, err
	}
	if err := r.checkGoing(was); err != nil {
		return nil, err
	}
	return &state.DeleteACL{Act: r.ruleAct("binding-rule.delete", was), BindingRule: id}, nil
}
