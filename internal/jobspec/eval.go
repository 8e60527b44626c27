package jobspec

import (
	"bytes"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// eval evaluates an expression within the budget. With a nil context it must
// be a constant.
func (p *parser) eval(expr hcl.Expression, ctx *hcl.EvalContext) (cty.Value, error) {
	if _, ok := expr.(hclsyntax.Expression); ok || ctx != nil {
		tree, err := p.native(expr)
		if err != nil {
			return cty.NilVal, err
		}
		expr = p.meter(tree)
	}
	v, diags := expr.Value(ctx)
	switch {
	case p.spend(p.measure(v).read) != nil:
		return cty.NilVal, overLimit(expr.Range(), p.failure)
	case diags.HasErrors():
		return cty.NilVal, diags
	case !v.IsWhollyKnown():
		return cty.NilVal, errorAt(expr.Range(), "Unsuitable value", "This expression has no definite value.")
	}
	return v, nil
}

// evalAttribute also pays for the name, which a dynamic block may repeat.
func (p *parser) evalAttribute(attr *hcl.Attribute, ctx *hcl.EvalContext) (cty.Value, error) {
	_ = p.spend(float64(len(attr.Name)))
	return p.eval(attr.Expr, ctx)
}

// evalAs evaluates an expression and converts the result, which may be null.
func (p *parser) evalAs(expr hcl.Expression, ctx *hcl.EvalContext, ty cty.Type) (cty.Value, error) {
	v, err := p.eval(expr, ctx)
	if err != nil {
		return cty.NilVal, err
	}
	if v, err = p.convert(v, ty); err != nil {
		return cty.NilVal, errorAt(expr.Range(), "Unsuitable value", "%v.", err)
	}
	return v, nil
}

// value evaluates one node: mostly as HCL does.
func (p *parser) value(expr hclsyntax.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return p.reference(e, ctx)
	case *hclsyntax.ConditionalExpr:
		return p.conditional(*e, ctx)
	case *hclsyntax.IndexExpr:
		return p.index(e, ctx)
	}
	return expr.Value(ctx)
}

// evaluated is a node whose result is already known.
type evaluated struct {
	hclsyntax.Expression
	value cty.Value
	diags hcl.Diagnostics
}

func (e evaluated) Value(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return e.value, e.diags }

// conditional pays for bringing both results to one type before HCL does so.
func (p *parser) conditional(e hclsyntax.ConditionalExpr, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	yes, yesDiags := e.TrueResult.Value(ctx)
	no, noDiags := e.FalseResult.Value(ctx)
	if p.spend(p.measure(yes, no).unifying()) != nil {
		return cty.DynamicVal, nil
	}
	e.TrueResult, e.FalseResult = evaluated{e.TrueResult, yes, yesDiags}, evaluated{e.FalseResult, no, noDiags}
	return e.Value(ctx)
}

func (p *parser) index(e *hclsyntax.IndexExpr, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	collection, diags := e.Collection.Value(ctx)
	key, keyDiags := e.Key.Value(ctx)
	if !isMapping(collection.Type()) {
		p.prepay(key, cty.Number)
	}
	if diags = append(diags, keyDiags...); diags.HasErrors() || p.failure != nil {
		return cty.DynamicVal, diags
	}
	if isString(collection) {
		return cty.DynamicVal, diagnose(e.BracketRange, "Invalid index",
			`A string has no elements. To compute the name of a runtime variable, write "$${meta.${var.key}}".`)
	}
	return hcl.Index(collection, key, &e.BracketRange)
}

// reference looks up a name. One that the file does not define belongs to the
// scheduler, the node or the task's shell, and is kept as text for them.
func (p *parser) reference(e *hclsyntax.ScopeTraversalExpr, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	_ = p.spend(float64(len(e.Traversal)*valueCost + e.SrcRange.End.Byte - e.SrcRange.Start.Byte))
	name := e.Traversal.RootName()
	for scope := ctx; scope != nil; scope = scope.Parent() {
		v, defined := scope.Variables[name]
		if scope == p.root {
			if !defined {
				return cty.StringVal(p.quote(e.SrcRange)), nil
			}
			if step, ok := firstStep(e.Traversal); ok && !v.Type().HasAttribute(step) {
				return p.undeclared(step, e.SrcRange, v)
			}
		}
		if defined {
			break
		}
	}
	return e.Value(ctx)
}

// undeclared reports a name that var or local lacks. Asked for it as a bare
// name, HCL suggests the one that was meant.
func (p *parser) undeclared(name string, at hcl.Range, declared cty.Value) (cty.Value, hcl.Diagnostics) {
	if p.spend(float64(declared.LengthInt()*len(name)*maxNameLength)) != nil {
		return cty.DynamicVal, nil
	}
	names := map[string]cty.Value{}
	maps.Copy(names, declared.AsValueMap())
	return hcl.Traversal{hcl.TraverseRoot{Name: name, SrcRange: at}}.TraverseAbs(&hcl.EvalContext{Variables: names})
}

// firstStep returns the x of var.x or var["x"].
func firstStep(traversal hcl.Traversal) (string, bool) {
	if len(traversal) > 1 {
		switch step := traversal[1].(type) {
		case hcl.TraverseAttr:
			return step.Name, true
		case hcl.TraverseIndex:
			if isString(step.Key) {
				return step.Key.AsString(), true
			}
		}
	}
	return "", false
}

// quote returns a reference as an interpolation, with its spacing if it was
// written as one.
func (p *parser) quote(at hcl.Range) string {
	text := p.text
	start, end := at.Start.Byte, at.End.Byte
	before, after := bytes.TrimRight(text[:start], " "), bytes.TrimLeft(text[end:], " ")
	_ = p.spend(float64(len(text) - len(before) - len(after)))
	if bytes.HasSuffix(before, []byte("${")) {
		start = len(before)
		if bytes.HasPrefix(after, []byte("}")) {
			end = len(text) - len(after)
		}
	}
	return "${" + string(text[start:end]) + "}"
}
