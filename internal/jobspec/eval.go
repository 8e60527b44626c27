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
	case p.spend(p.measure(v).units) != nil:
		return cty.NilVal, overLimit(expr.Range(), p.failure)
	case diags.HasErrors():
		return cty.NilVal, diags
	case !v.IsWhollyKnown():
		return cty.NilVal, errorAt(expr.Range(), "Unsuitable value", "This expression has no definite value.")
	}
	return v, nil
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

// value evaluates one node: as HCL does, but for references and indexes.
func (p *parser) value(expr hclsyntax.Expression, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	switch e := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if ctx != nil {
			return p.reference(e, ctx)
		}
	case *hclsyntax.IndexExpr:
		return p.index(e, ctx)
	}
	return expr.Value(ctx)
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
		root, ok := scope.Variables[name]
		if !ok {
			continue
		}
		if step, ok := firstStep(e.Traversal); ok && scope.Parent() == nil && !root.Type().HasAttribute(step) {
			return p.undeclared(step, e.SrcRange, root)
		}
		return e.Value(ctx)
	}
	return cty.StringVal(p.quote(e.SrcRange)), nil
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
	text := p.sources[at.Filename]
	before := bytes.TrimRight(text[:at.Start.Byte], " ")
	after := bytes.TrimLeft(text[at.End.Byte:], " ")
	_ = p.spend(float64(len(text) - len(before) - len(after)))
	if bytes.HasSuffix(before, []byte("${")) && bytes.HasPrefix(after, []byte("}")) {
		return "${" + string(text[len(before):len(text)-len(after)]) + "}"
	}
	return "${" + string(at.SliceBytes(text)) + "}"
}
