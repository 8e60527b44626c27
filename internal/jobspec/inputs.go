package jobspec

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// setText sets a variable from a flag or the environment.
func (p *parser) setText(v *variable, origin, text string) error {
	if !v.structured {
		return p.set(v, &hclsyntax.LiteralValueExpr{Val: cty.StringVal(text), SrcRange: hcl.Range{Filename: origin}})
	}
	expr, err := p.parseExpression(origin, text)
	if err != nil {
		return err
	}
	return p.set(v, expr)
}

// setFromEnv passes over undeclared names: one environment serves many jobs.
func (p *parser) setFromEnv(vars variables, env []string) error {
	for _, prefix := range []string{"NOMAD_VAR_", "DROVER_VAR_"} {
		for _, entry := range env {
			key, text, _ := strings.Cut(entry, "=")
			if name, ok := strings.CutPrefix(key, prefix); ok && vars[name] != nil {
				if err := p.setText(vars[name], key, text); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (p *parser) setFromFiles(vars variables, src Source) error {
	for _, file := range src.VarFiles {
		body, _, err := p.parseFile(file.Name, file.Text)
		if err != nil {
			return err
		}
		attrs, diags := body.JustAttributes()
		if diags.HasErrors() {
			return diags
		}
		for _, attr := range inOrder(attrs) {
			if v := vars[attr.Name]; v != nil {
				err = p.set(v, attr.Expr)
			} else if !src.Lenient {
				err = undefinedVariable(attr.NameRange, attr.Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parser) setFromFlags(vars variables, src Source) (err error) {
	for _, flag := range src.Vars {
		name, text, ok := strings.Cut(flag, "=")
		origin := hcl.Range{Filename: "-var " + name}
		switch v := vars[name]; {
		case !ok:
			err = errorAt(origin, "Missing value", "Write -var NAME=VALUE.")
		case v != nil:
			err = p.setText(v, origin.Filename, text)
		case !src.Lenient:
			err = undefinedVariable(origin, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func undefinedVariable(at hcl.Range, name string) error {
	return errorAt(at, "Undefined variable", "The job has no variable %q block; add one, or pass -hcl2-strict=false.", name)
}
