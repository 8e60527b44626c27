package jobspec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// variable is a declared input of a job.
type variable struct {
	name        string
	declared    hcl.Range
	ty          cty.Type
	structured  bool // -var and the environment give an expression, not a string
	sensitive   bool
	validations hcl.Blocks
	value       *cty.Value // nil until it is set
}

// variables holds the declarations by name.
type variables map[string]*variable

var (
	variableSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "type"}, {Name: "default"}, {Name: "description"}, {Name: "sensitive"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "validation"}},
	}
	validationSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "condition", Required: true}, {Name: "error_message", Required: true}},
	}
)

// defineVariables gives the root scope its "var".
func (p *parser) defineVariables(blocks hcl.Blocks, src Source) error {
	declared, err := p.declareAll(blocks)
	if err != nil {
		return err
	}
	vars := variables{}
	for _, v := range declared {
		if first := vars[v.name]; first != nil {
			return duplicate("variable "+strconv.Quote(v.name), v.declared, first.declared)
		}
		vars[v.name] = v
	}
	if err := cmp.Or(p.setFromEnv(vars, src.Env), p.setFromFiles(vars, src), p.setFromFlags(vars, src)); err != nil {
		return err
	}

	values := map[string]cty.Value{}
	var unset hcl.Diagnostics
	for _, v := range declared {
		if v.value == nil {
			unset = append(unset, diagnose(v.declared, "Unset variable "+strconv.Quote(v.name),
				"It has no default; set it with -var, -var-file or DROVER_VAR_%s.", v.name)...)
			continue
		}
		values[v.name] = *v.value
		if v.sensitive {
			p.hide(*v.value)
		}
	}
	if unset != nil {
		return unset
	}
	p.root.Variables["var"] = cty.ObjectVal(values)
	p.root.Variables["local"] = cty.EmptyObjectVal
	for _, v := range declared {
		for _, rule := range v.validations {
			if err := p.validate(v, rule); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parser) declareAll(blocks hcl.Blocks) ([]*variable, error) {
	var declared []*variable
	for _, b := range blocks {
		switch b.Type {
		case "variable":
			v, err := p.declare(b)
			if err != nil {
				return nil, err
			}
			declared = append(declared, v)
		case "variables":
			attrs, diags := b.Body.JustAttributes()
			if diags.HasErrors() {
				return nil, diags
			}
			for _, attr := range inOrder(attrs) {
				v := &variable{name: attr.Name, declared: attr.NameRange, ty: cty.DynamicPseudoType}
				if err := p.setDefault(v, attr.Expr); err != nil {
					return nil, err
				}
				declared = append(declared, v)
			}
		}
	}
	return declared, nil
}

func (p *parser) declare(b *hcl.Block) (*variable, error) {
	v := &variable{name: b.Labels[0], declared: b.DefRange, ty: cty.DynamicPseudoType}
	if len(v.name) > maxNameLength || !hclsyntax.ValidIdentifier(v.name) {
		return nil, errorAt(b.LabelRanges[0], "Invalid variable name",
			"A name has up to %d letters, digits, underscores and dashes, and starts with a letter or underscore.", maxNameLength)
	}
	content, diags := b.Body.Content(variableSchema)
	if diags.HasErrors() {
		return nil, diags
	}
	v.validations = content.Blocks
	if attr := content.Attributes["type"]; attr != nil {
		if err := p.setType(v, attr.Expr); err != nil {
			return nil, err
		}
	}
	if attr := content.Attributes["sensitive"]; attr != nil {
		sensitive, err := p.evalAs(attr.Expr, nil, cty.Bool)
		if err != nil {
			return nil, err
		}
		v.sensitive = sensitive.RawEquals(cty.True)
	}
	if attr := content.Attributes["default"]; attr != nil {
		return v, p.setDefault(v, attr.Expr)
	}
	return v, nil
}

func (p *parser) setType(v *variable, expr hcl.Expression) error {
	if _, native := expr.(hclsyntax.Expression); !native {
		// The JSON syntax has the type in a string.
		text, err := p.evalAs(expr, nil, cty.String)
		if err != nil || text.IsNull() {
			return errorAt(expr.Range(), "Invalid type specification", `Write a type such as "list(string)".`)
		}
		if expr, err = p.parseExpression(position(expr.Range()), text.AsString()); err != nil {
			return err
		}
	}
	ty, diags := typeexpr.TypeConstraint(expr)
	if diags.HasErrors() {
		return diags
	}
	v.ty, v.structured = ty, !ty.IsPrimitiveType() && ty != cty.DynamicPseudoType
	return nil
}

// setDefault also gives a variable with no type that of its default, if it is
// a simple one. A default of ["a"] does not mean exactly one element.
func (p *parser) setDefault(v *variable, expr hcl.Expression) error {
	if err := p.set(v, expr); err != nil || v.ty != cty.DynamicPseudoType {
		return err
	}
	if ty := v.value.Type(); ty.IsPrimitiveType() {
		v.ty = ty
	} else {
		v.structured = !v.value.IsNull()
	}
	return nil
}

func (p *parser) set(v *variable, expr hcl.Expression) error {
	value, err := p.eval(expr, nil)
	if err != nil {
		return err
	}
	if value, err = p.convert(value, v.ty); err != nil {
		return errorAt(expr.Range(), "Invalid value for variable "+strconv.Quote(v.name), "%v.", err)
	}
	v.value = &value
	return nil
}

func (p *parser) validate(v *variable, rule *hcl.Block) error {
	content, diags := rule.Body.Content(validationSchema)
	if diags.HasErrors() {
		return diags
	}
	condition := content.Attributes["condition"].Expr
	valid, err := p.evalAs(condition, p.root, cty.Bool)
	if err != nil || valid.RawEquals(cty.True) {
		return err
	}
	message, err := p.evalAs(content.Attributes["error_message"].Expr, p.root, cty.String)
	if err != nil {
		return err
	}
	if message.IsNull() {
		message = cty.StringVal("The condition does not hold.")
	}
	return errorAt(condition.Range(), "Invalid value for variable "+strconv.Quote(v.name), "%s", message.AsString())
}

// hide keeps the strings in a value out of error messages, plain or quoted.
func (p *parser) hide(value cty.Value) {
	for _, v := range cty.DeepValues(value) {
		if isString(v) && v.AsString() != "" {
			secret := v.AsString()
			quoted := strconv.Quote(secret)
			p.secrets = append(p.secrets, secret, quoted[1:len(quoted)-1])
		}
	}
}

// inOrder returns attributes as the file has them, so that a file always
// gives the same first error.
func inOrder(attrs hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int {
		return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte)
	})
}
