package jobspec

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// native returns an expression as a tree of the native syntax, so that strings
// of the JSON syntax are checked and metered as any other template is.
func (p *parser) native(expr hcl.Expression) (hclsyntax.Expression, error) {
	if e, ok := expr.(hclsyntax.Expression); ok {
		return e, nil
	}
	at := expr.Range()
	if err := p.spend(valueCost + float64(at.End.Byte-at.Start.Byte)); err != nil {
		return nil, overLimit(at, err)
	}
	if items, diags := hcl.ExprList(expr); !diags.HasErrors() {
		exprs, err := p.natives(items...)
		return &hclsyntax.TupleConsExpr{Exprs: exprs, SrcRange: at, OpenRange: at}, err
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: at}
		for _, pair := range pairs {
			kv, err := p.natives(pair.Key, pair.Value)
			if err != nil {
				return nil, err
			}
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: kv[0], ValueExpr: kv[1]})
		}
		return object, nil
	}
	return p.jsonScalar(expr)
}

func (p *parser) natives(exprs ...hcl.Expression) (out []hclsyntax.Expression, err error) {
	out = make([]hclsyntax.Expression, len(exprs))
	for i, expr := range exprs {
		if out[i], err = p.native(expr); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (p *parser) jsonScalar(expr hcl.Expression) (hclsyntax.Expression, error) {
	at := expr.Range()
	v, diags := expr.Value(nil) // with no context, a string is taken literally
	if diags.HasErrors() {
		return nil, diags
	}
	if !isString(v) {
		return &hclsyntax.LiteralValueExpr{Val: v, SrcRange: at}, nil
	}
	// Escapes shift a template's offsets from the file's, so it gets its own
	// stretch of the source, from which runtime references are quoted.
	text := []byte(v.AsString())
	start := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: len(p.text)}
	p.text = append(p.text, text...)
	if err := p.checkTokens(hclsyntax.LexTemplate(text, at.Filename, start)); err != nil {
		return nil, err
	}
	template, diags := hclsyntax.ParseTemplate(text, at.Filename, start)
	if diags.HasErrors() {
		return nil, diags
	}
	return template, nil
}
