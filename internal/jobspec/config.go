package jobspec

import (
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// decodeConfig reads a block that has no schema here, such as a driver's
// config, into the shape that the API carries: a nested block is a list of
// maps, with one more such list for each label, and NAME = { ... } is
// another way to write a block.
func (p *parser) decodeConfig(b block) (map[string]any, error) {
	attrs, written, err := configContent(b.Body)
	if err != nil {
		return nil, err
	}
	config := map[string]any{}
	for _, attr := range inOrder(attrs) {
		v, err := p.evalAttribute(attr, b.ctx)
		if err != nil {
			return nil, err
		}
		config[attr.Name] = plainValue(v)
		if _, literal := attr.Expr.(*hclsyntax.ObjectConsExpr); literal {
			config[attr.Name] = []any{config[attr.Name]}
		}
	}

	blocks, err := p.expand(written, b.ctx)
	if err != nil {
		return nil, err
	}
	lists := map[string][]any{}
	for _, child := range blocks {
		if len(child.Labels) > maxDepth {
			return nil, tooDeep(child.DefRange)
		}
		nested, err := p.decodeConfig(child)
		if err != nil {
			return nil, err
		}
		for _, label := range slices.Backward(child.Labels) {
			nested = map[string]any{label: []any{nested}}
		}
		lists[child.Type] = append(lists[child.Type], nested)
	}
	for name, list := range lists {
		config[name] = list
	}
	return config, nil
}

// configContent splits a body without a schema. In the JSON syntax nothing
// marks a block, so it is all attributes.
func configContent(body hcl.Body) (hcl.Attributes, hcl.Blocks, error) {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		attrs, diags := body.JustAttributes()
		if diags.HasErrors() {
			return nil, nil, diags
		}
		return attrs, nil, nil
	}
	attrs := hcl.Attributes{}
	for name, attr := range native.Attributes {
		attrs[name] = attr.AsHCLAttribute()
	}
	var blocks hcl.Blocks
	for _, b := range native.Blocks {
		blocks = append(blocks, b.AsHCLBlock())
	}
	return attrs, blocks, nil
}

// plainValue returns a value as encoding/json would hold it, but with whole
// numbers kept exact.
func plainValue(v cty.Value) any {
	switch ty := v.Type(); {
	case v.IsNull():
		return nil
	case ty == cty.String:
		return v.AsString()
	case ty == cty.Bool:
		return v.True()
	case ty == cty.Number:
		if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact {
			return n
		}
		f, _ := v.AsBigFloat().Float64()
		return f
	case isMapping(ty):
		object := map[string]any{}
		for key, element := range v.Elements() {
			object[key.AsString()] = plainValue(element)
		}
		return object
	default:
		list := []any{}
		for _, element := range v.Elements() {
			list = append(list, plainValue(element))
		}
		return list
	}
}
