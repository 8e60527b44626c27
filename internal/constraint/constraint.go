// Package constraint decides whether a node meets a constraint or an affinity.
package constraint

import (
	"cmp"
	"fmt"

	"drover/internal/model"
)

// Check is a compiled constraint. It is safe for concurrent use.
type Check struct {
	left, right Operand
	// test judges a left value. It is nil when the right side is a reference,
	// and has to be built for each node.
	test  test
	build builder
	// whenMissing is the verdict on a node that lacks one of the operands.
	whenMissing bool
}

// Compile checks c and prepares it. An empty operator means equality.
func Compile(c model.Constraint) (*Check, error) {
	name := cmp.Or(c.Operator, "=")
	op, known := operators[name]
	switch {
	case !known:
		return nil, fmt.Errorf("unknown operator %q", name)
	case c.Left == "":
		return nil, fmt.Errorf("operator %q requires an attribute", name)
	case c.Right == "" && !op.unary:
		return nil, fmt.Errorf("operator %q requires a value", name)
	case c.Right != "" && op.unary:
		return nil, fmt.Errorf("operator %q takes no value", name)
	}
	left, leftErr := ParseOperand(c.Left)
	right, rightErr := ParseOperand(c.Right)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return nil, err
	}
	check := &Check{left: left, right: right, build: op.build, whenMissing: op.whenMissing}
	if !right.reference {
		var err error
		if check.test, err = op.build(right.text); err != nil {
			return nil, fmt.Errorf("operator %q: %w", name, err)
		}
	}
	return check, nil
}

// Met reports whether the node meets the constraint.
func (c *Check) Met(node model.NodeFacts) bool {
	left, hasLeft := c.left.Resolve(node)
	right, hasRight := c.right.Resolve(node)
	if !hasLeft || !hasRight {
		// Two missing values do not differ.
		return c.whenMissing && hasLeft != hasRight
	}
	if c.test != nil {
		return c.test(left)
	}
	test, err := c.build(right)
	return err == nil && test(left)
}

// PerNode reports whether the verdict may differ between nodes of one class.
func (c *Check) PerNode() bool { return c.left.PerNode() || c.right.PerNode() }
