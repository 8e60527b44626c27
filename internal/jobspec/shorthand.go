package jobspec

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// shorthands are the operators that a constraint or affinity may write as
// OPERATOR = VALUE.
type shorthands struct {
	Version        *string `hcl:"version,optional"`
	Semver         *string `hcl:"semver,optional"`
	Regexp         *string `hcl:"regexp,optional"`
	SetContains    *string `hcl:"set_contains,optional"`
	SetContainsAll *string `hcl:"set_contains_all,optional"`
	SetContainsAny *string `hcl:"set_contains_any,optional"`
}

// shorthand is an operator, and the value written for it if there is one.
type shorthand struct {
	operator string
	value    *string
}

// apply sets the operator and value from the one shorthand that was written,
// among these and any more.
func (s shorthands) apply(operator, value *string, more ...shorthand) error {
	used := ""
	for _, short := range append([]shorthand{
		{api.ConstraintVersion, s.Version},
		{api.ConstraintSemver, s.Semver},
		{api.ConstraintRegex, s.Regexp},
		{api.ConstraintSetContains, s.SetContains},
		{api.ConstraintSetContainsAll, s.SetContainsAll},
		{api.ConstraintSetContainsAny, s.SetContainsAny},
	}, more...) {
		if short.value == nil {
			continue
		}
		if used != "" {
			return fmt.Errorf("it has both %s and %s; write a block for each", used, short.operator)
		}
		used, *value = short.operator, *short.value
	}
	*operator = cmp.Or(used, *operator, "=")
	return nil
}

type affinitySyntax struct {
	api.Affinity
	shorthands
}

func (a *affinitySyntax) finish() error { return a.apply(&a.Operand, &a.RTarget) }

type constraintSyntax struct {
	api.Constraint
	shorthands
	DistinctHosts    *bool   `hcl:"distinct_hosts,optional"`
	DistinctProperty *string `hcl:"distinct_property,optional"`
	IsSet            *bool   `hcl:"is_set,optional"`
	IsNotSet         *bool   `hcl:"is_not_set,optional"`
}

func (c *constraintSyntax) finish() error {
	var more []shorthand
	if c.DistinctHosts != nil {
		more = append(more, shorthand{api.ConstraintDistinctHosts, new(strconv.FormatBool(*c.DistinctHosts))})
	}
	if c.DistinctProperty != nil {
		c.LTarget = *c.DistinctProperty
		more = append(more, shorthand{api.ConstraintDistinctProperty, &c.RTarget})
	}
	if c.IsSet != nil {
		more = append(more, presence(*c.IsSet))
	}
	if c.IsNotSet != nil {
		more = append(more, presence(!*c.IsNotSet))
	}
	return c.apply(&c.Operand, &c.RTarget, more...)
}

func presence(set bool) shorthand {
	if set {
		return shorthand{api.ConstraintAttributeIsSet, new("")}
	}
	return shorthand{api.ConstraintAttributeIsNotSet, new("")}
}
