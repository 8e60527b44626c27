package jobspec

import (
	"reflect"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxBlocks is the most blocks that a job may have, generated ones included.
const maxBlocks = 50_000

// block is a block with the names that are in scope inside it.
type block struct {
	*hcl.Block
	ctx *hcl.EvalContext
}

var (
	dynamicHeader = hcl.BlockHeaderSchema{Type: "dynamic", LabelNames: []string{"type"}}
	dynamicSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "for_each", Required: true}, {Name: "iterator"}, {Name: "labels"}},
		Blocks:     []hcl.BlockHeaderSchema{{Type: "content"}},
	}
)

// expand returns the blocks with each dynamic one replaced by those that it
// generates. HCL's dynblock package needs a schema, which config lacks, and
// cannot be stopped at a limit.
func (p *parser) expand(written hcl.Blocks, ctx *hcl.EvalContext) ([]block, error) {
	var blocks []block
	for _, b := range written {
		if err := p.countBlock(b); err != nil {
			return nil, err
		}
		if b.Type != dynamicHeader.Type {
			blocks = append(blocks, block{b, ctx})
			continue
		}
		generated, err := p.generate(block{b, ctx})
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, generated...)
	}
	return blocks, nil
}

func (p *parser) countBlock(b *hcl.Block) error {
	if p.blocks++; p.blocks > maxBlocks {
		return errorAt(b.DefRange, "Too many blocks", "A job may have %d, counting those that dynamic blocks generate.", maxBlocks)
	}
	const labelCost = 8 * valueCost // in a config, each label makes a map
	cost := len(b.Type)
	for _, label := range b.Labels {
		cost += labelCost + len(label)
	}
	if err := p.spend(float64(cost)); err != nil {
		return overLimit(b.DefRange, err)
	}
	return nil
}

func (p *parser) generate(dynamic block) ([]block, error) {
	spec, diags := dynamic.Body.Content(dynamicSchema)
	if diags.HasErrors() {
		return nil, diags
	}
	if len(dynamic.Labels) != 1 || len(spec.Blocks) != 1 {
		return nil, errorAt(dynamic.DefRange, "Invalid dynamic block", "It needs one label, the type of block to generate, and one content block.")
	}
	iterator, err := iteratorName(dynamic.Labels[0], spec.Attributes["iterator"])
	if err != nil {
		return nil, err
	}
	forEach := spec.Attributes["for_each"].Expr
	items, err := p.eval(forEach, dynamic.ctx)
	if err != nil {
		return nil, err
	}
	if !iterable(items) {
		return nil, errorAt(forEach.Range(), "Invalid dynamic for_each value", "A list, set or map is required.")
	}

	var blocks []block
	for key, value := range items.Elements() {
		ctx := dynamic.ctx.NewChild()
		ctx.Variables = map[string]cty.Value{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		b := &hcl.Block{Type: dynamic.Labels[0], Body: spec.Blocks[0].Body, DefRange: dynamic.DefRange}
		if labels := spec.Attributes["labels"]; labels != nil {
			if err := p.decodeAttribute(labels, ctx, reflect.ValueOf(&b.Labels).Elem()); err != nil {
				return nil, err
			}
		}
		if err := p.countBlock(b); err != nil {
			return nil, err
		}
		blocks = append(blocks, block{b, ctx})
	}
	return blocks, nil
}

func iteratorName(blockType string, attr *hcl.Attribute) (string, error) {
	if attr == nil {
		return blockType, nil
	}
	name := ""
	if _, native := attr.Expr.(hclsyntax.Expression); native {
		name = hcl.ExprAsKeyword(attr.Expr)
	} else if v, _ := attr.Expr.Value(nil); isString(v) {
		name = v.AsString()
	}
	if name == "" {
		return "", errorAt(attr.Expr.Range(), "Invalid dynamic iterator name", "Write a single name, without quotes.")
	}
	return name, nil
}
