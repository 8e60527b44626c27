package constraint

import (
	"fmt"
	"strings"

	"drover/internal/model"
)

// Operand is one side of a comparison: a literal, or one ${...} reference to a node.
type Operand struct {
	text      string // the literal, or the reference without its ${}
	reference bool
}

// ParseOperand reads an operand. Text that does not begin with ${ is a literal.
func ParseOperand(s string) (Operand, error) {
	name, isReference := strings.CutPrefix(s, "${")
	if !isReference {
		return Operand{text: s}, nil
	}
	name, closed := strings.CutSuffix(name, "}")
	if !closed || strings.Contains(name, "}") {
		return Operand{}, fmt.Errorf("%q must be exactly one ${...} reference", s)
	}
	if !namesFact(name) {
		return Operand{}, fmt.Errorf("%q names nothing on a node: use ${attr.NAME}, ${meta.NAME}, ${node.class}, "+
			"${node.datacenter}, ${node.pool}, ${node.region}, ${node.unique.id} or ${node.unique.name}", s)
	}
	return Operand{text: name, reference: true}, nil
}

// namesFact reports whether any node could have a value for name.
func namesFact(name string) bool {
	if strings.HasPrefix(name, "attr.") || strings.HasPrefix(name, "meta.") {
		return true
	}
	_, everyNodeHasIt := model.NodeFacts{NodeInfo: &model.NodeInfo{}}.Lookup(name)
	return everyNodeHasIt
}

// Resolve returns the operand's value on a node, and whether it has one there.
func (o Operand) Resolve(node model.NodeFacts) (string, bool) {
	if !o.reference {
		return o.text, true
	}
	return node.Lookup(o.text)
}

// PerNode reports whether the value may differ between nodes of one class.
func (o Operand) PerNode() bool {
	_, key, _ := strings.Cut(o.text, ".")
	return o.reference && strings.HasPrefix(key, "unique.")
}
