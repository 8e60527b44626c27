package jobspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// locals evaluates each local value once, after those that it refers to.
type locals struct {
	*parser
	attrs   hcl.Attributes
	values  map[string]cty.Value
	waiting []string // the chain of locals being evaluated
	started map[string]bool
}

// defineLocals gives the root scope its "local". As in Nomad, a later block may redefine
// a name.
func (p *parser) defineLocals(blocks hcl.Blocks) error {
	l := locals{parser: p, attrs: hcl.Attributes{}, values: map[string]cty.Value{}, started: map[string]bool{}}
	for _, b := range blocks {
		attrs, diags := b.Body.JustAttributes()
		if diags.HasErrors() {
			return diags
		}
		maps.Copy(l.attrs, attrs)
	}
	for _, attr := range inOrder(l.attrs) {
		if err := l.resolve(attr); err != nil {
			return err
		}
	}
	p.root.Variables["local"] = cty.ObjectVal(l.values)
	return nil
}

func (l *locals) resolve(attr *hcl.Attribute) error {
	if _, done := l.values[attr.Name]; done {
		return nil
	}
	l.waiting = append(l.waiting, attr.Name)
	if l.started[attr.Name] {
		cycle := l.waiting[slices.Index(l.waiting, attr.Name):]
		return errorAt(attr.NameRange, "Cycle in locals", "A value depends on itself: %s.", strings.Join(cycle, " -> "))
	}
	l.started[attr.Name] = true

	expr, err := l.native(attr.Expr)
	if err != nil {
		return err
	}
	needed, err := l.resolveNeeds(expr)
	if err != nil {
		return err
	}
	l.root.Variables["local"] = needed
	l.values[attr.Name], err = l.eval(expr, l.root)
	l.waiting = l.waiting[:len(l.waiting)-1]
	return err
}

// resolveNeeds returns an object of the locals that an expression refers to.
func (l *locals) resolveNeeds(expr hcl.Expression) (cty.Value, error) {
	needed := map[string]cty.Value{}
	for _, ref := range expr.Variables() {
		if ref.RootName() != "local" {
			continue
		}
		name, ok := firstStep(ref)
		if !ok {
			return cty.NilVal, errorAt(ref.SourceRange(), "Invalid reference", "Within locals, refer to one of them by name, as in local.NAME.")
		}
		if l.attrs[name] == nil {
			continue // an error if it is evaluated, unless try() catches it
		}
		if err := l.resolve(l.attrs[name]); err != nil {
			return cty.NilVal, err
		}
		needed[name] = l.values[name]
	}
	return cty.ObjectVal(needed), nil
}
