package jobspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// shorthands are the operators that a constraint or affinity may write as
// OPERATOR = VALUE.
type shorthands struct {
	Version        string `hcl:"version,optional"`
	Semver         string `hcl:"semver,optional"`
	Regexp         string `hcl:"regexp,optional"`
	SetContains    string `hcl:"set_contains,optional"`
	SetContainsAll string `hcl:"set_contains_all,optional"`
	SetContainsAny string `hcl:"set_contains_any,optional"`
}

// shorthand is an operator and its value.
type shorthand struct{ operator, value string }

// apply sets the operator and value from the one shorthand that was written,
// among these and any more.
func (s shorthands) apply(operator, value *string, more ...shorthand) error {
	written := slices.DeleteFunc([]shorthand{
		{api.ConstraintVersion, s.Version},
		{api.ConstraintSemver, s.Semver},
		{api.ConstraintRegex, s.Regexp},
		{api.ConstraintSetContains, s.SetContains},
		{api.ConstraintSetContainsAll, s.SetContainsAll},
		{api.ConstraintSetContainsAny, s.SetContainsAny},
	}, func(s shorthand) bool { return s.value == "" })
	switch written = append(written, more...); len(written) {
	case 0:
		*operator = cmp.Or(*operator, "=")
	case 1:
		*operator, *value = written[0].operator, written[0].value
	default:
		return fmt.Errorf("it has both %s and %s; write a block for each", written[0].operator, written[1].operator)
	}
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
	DistinctHosts    *bool  `hcl:"distinct_hosts,optional"`
	DistinctProperty string `hcl:"distinct_property,optional"`
	IsSet            *bool  `hcl:"is_set,optional"`
	IsNotSet         *bool  `hcl:"is_not_set,optional"`
}

func (c *constraintSyntax) finish() error {
	var more []shorthand
	if c.DistinctHosts != nil {
		more = append(more, shorthand{api.ConstraintDistinctHosts, strconv.FormatBool(*c.DistinctHosts)})
	}
	if c.DistinctProperty != "" {
		c.LTarget = c.DistinctProperty
		more = append(more, shorthand{api.ConstraintDistinctProperty, c.RTarget})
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
		return shorthand{api.ConstraintAttributeIsSet, ""}
	}
	return shorthand{api.ConstraintAttributeIsNotSet, ""}
}
