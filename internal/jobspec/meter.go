package jobspec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// diagnosticCost is paid for each error, as try() may discard any number.
const diagnosticCost = 1024

// metered is a node of an expression that pays for its result. HCL has no
// hook into evaluation, so meter puts one of these around every node.
type metered struct {
	hclsyntax.Expression
	p    *parser
	role role
}

// role is what the parent of a node does with its value.
type role uint8

const (
	plain   role = iota
	indexed      // picks one element, so the rest are not paid for
	operand      // reads it as a number
)

// UnwrapExpression lets HCL read the node as a keyword or a type.
func (m *metered) UnwrapExpression() hcl.Expression { return m.Expression }

// Value returns an unknown value once the budget has failed, which ends every
// loop that is under way. eval reports the failure.
func (m *metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	p := m.p
	if p.failure != nil {
		return cty.DynamicVal, nil
	}
	v, diags := p.value(m.Expression, ctx)
	cost := float64(valueCost)
	if _, stored := m.Expression.(*hclsyntax.ScopeTraversalExpr); !stored || m.role != indexed {
		cost = p.measure(v).read
	}
	if m.role == operand {
		p.prepay(v, cty.Number)
	}
	for _, d := range diags {
		cost += diagnosticCost + float64(len(d.Detail))
	}
	if p.spend(cost) != nil {
		return cty.DynamicVal, nil
	}
	return v, diags
}

// meter returns a copy of an expression in which every node is metered.
func (p *parser) meter(expr hclsyntax.Expression) hclsyntax.Expression {
	return p.meterAs(plain, expr)
}

func (p *parser) meterAs(r role, expr hclsyntax.Expression) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	if p.spend(valueCost) == nil {
		expr = p.meterChildren(expr)
	}
	return &metered{expr, p, r}
}

func (p *parser) meterAll(exprs []hclsyntax.Expression) []hclsyntax.Expression {
	exprs = slices.Clone(exprs)
	for i, expr := range exprs {
		exprs[i] = p.meter(expr)
	}
	return exprs
}

func (p *parser) meterChildren(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return p.meterChildren(e.Expression)
	case *hclsyntax.ScopeTraversalExpr:
		p.checkKeys(e.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		p.checkKeys(e.Traversal)
		e = new(*e)
		e.Source = p.meterAs(indexed, e.Source)
		return e
	case *hclsyntax.IndexExpr:
		e = new(*e)
		e.Collection, e.Key = p.meterAs(indexed, e.Collection), p.meter(e.Key)
		return e
	case *hclsyntax.SplatExpr:
		e = new(*e)
		e.Source, e.Each = p.meter(e.Source), p.meter(e.Each)
		return e
	case *hclsyntax.FunctionCallExpr:
		e = new(*e)
		e.Args = p.meterAll(e.Args)
		return e
	case *hclsyntax.ConditionalExpr:
		e = new(*e)
		e.Condition = p.meter(e.Condition)
		e.TrueResult, e.FalseResult = p.meter(e.TrueResult), p.meter(e.FalseResult)
		return e
	case *hclsyntax.BinaryOpExpr:
		r := operandRole(e.Op)
		e = new(*e)
		e.LHS, e.RHS = p.meterAs(r, e.LHS), p.meterAs(r, e.RHS)
		return e
	case *hclsyntax.UnaryOpExpr:
		e = new(*e)
		e.Val = p.meterAs(operandRole(e.Op), e.Val)
		return e
	default:
		return p.meterConstructor(expr)
	}
	return expr
}

// meterConstructor meters the children of a node that builds a collection or
// a string.
func (p *parser) meterConstructor(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		e = new(*e)
		e.Exprs = p.meterAll(e.Exprs)
		return e
	case *hclsyntax.ObjectConsExpr:
		e = new(*e)
		e.Items = slices.Clone(e.Items)
		for i, item := range e.Items {
			e.Items[i] = hclsyntax.ObjectConsItem{KeyExpr: p.meter(item.KeyExpr), ValueExpr: p.meter(item.ValueExpr)}
		}
		return e
	case *hclsyntax.ObjectConsKeyExpr:
		if _, name := e.Wrapped.(*hclsyntax.ScopeTraversalExpr); !name || e.ForceNonLiteral {
			e = new(*e)
			e.Wrapped = p.meter(e.Wrapped)
		}
		return e
	case *hclsyntax.ForExpr:
		e = new(*e)
		e.CollExpr, e.CondExpr = p.meter(e.CollExpr), p.meter(e.CondExpr)
		e.KeyExpr, e.ValExpr = p.meter(e.KeyExpr), p.meter(e.ValExpr)
		return e
	case *hclsyntax.TemplateExpr:
		return &hclsyntax.TemplateExpr{Parts: p.meterAll(e.Parts), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateWrapExpr:
		return &hclsyntax.TemplateWrapExpr{Wrapped: p.meter(e.Wrapped), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: p.meter(e.Tuple)}
	}
	return expr
}

func operandRole(op *hclsyntax.Operation) role {
	if op.Impl.Params()[0].Type == cty.Number {
		return operand
	}
	return plain
}

// checkKeys vets the constant keys of a traversal, any of which may index a list.
func (p *parser) checkKeys(traversal hcl.Traversal) {
	for _, step := range traversal {
		if index, ok := step.(hcl.TraverseIndex); ok {
			p.prepay(index.Key, cty.Number)
		}
	}
}
