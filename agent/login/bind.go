package login

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/hashicorp/go-bexpr"
	"github.com/hashicorp/go-bexpr/grammar"

	"drover/acl"
	"drover/internal/refusal"
)

// DefaultTokenName is the TokenNameFormat of a method that sets none.
const DefaultTokenName = "${auth_method_type}-${auth_method_name}"

const (
	maxSelector = 4 << 10
	maxTemplate = 512
	maxName     = 256
	// Nested brackets cost the parser exponential time.
	maxSelectorSteps = 1 << 18
)

var (
	placeholder = regexp.MustCompile(`\$\{\s*([^${}\s]*)\s*\}`)
	nameChars   = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
)

// CheckRule says what is wrong with the selector or the bind name of one of a method's rules.
func CheckRule(m *acl.AuthMethod, selector, bindName string) error {
	if err := checkSelector(selector); err != nil {
		return refusal.Invalid.Errorf("invalid selector: %.500v", err)
	}
	if err := checkTemplate(bindName, variables(&m.Config, nil)); err != nil {
		return refusal.Invalid.Errorf("invalid bind name: %w", err)
	}
	return nil
}

func checkSelector(selector string) error {
	switch {
	case selector == "":
		return nil
	case len(selector) > maxSelector:
		return fmt.Errorf("it is longer than %d bytes", maxSelector)
	}
	tree, err := grammar.Parse("", []byte(selector), grammar.MaxExpressions(maxSelectorSteps))
	if err != nil {
		return err
	}
	return checkLoops(tree.(grammar.Expression), false)
}

// checkLoops refuses an any or all within another, which takes exponential time.
func checkLoops(e grammar.Expression, inLoop bool) error {
	switch e := e.(type) {
	case *grammar.UnaryExpression:
		return checkLoops(e.Operand, inLoop)
	case *grammar.BinaryExpression:
		return cmp.Or(checkLoops(e.Left, inLoop), checkLoops(e.Right, inLoop))
	case *grammar.CollectionExpression:
		if inLoop {
			return errors.New("any and all do not nest")
		}
		return checkLoops(e.Inner, true)
	}
	return nil
}

// Bind returns the name that a rule gives this identity, and whether the rule applies.
// It does not if a claim in its name is empty, or has more than a name's characters:
// a slash in one would choose the namespace that owns the role.
func (id *Identity) Bind(m *acl.AuthMethod, rule *acl.BindingRule) (name string, applies bool) {
	if !id.matches(rule.Selector) {
		return "", false
	}
	applies = true
	values := variables(&m.Config, id.Value)
	name = expand(rule.Name, func(variable string) string {
		applies = applies && nameChars.MatchString(values[variable])
		return values[variable]
	})
	return name, applies
}

// matches is false for a selector that cannot be evaluated.
func (id *Identity) matches(selector string) (matches bool) {
	if selector == "" {
		return true
	}
	defer func() { _ = recover() }() // bexpr panics when an operator meets the wrong kind of field
	evaluator, err := bexpr.CreateEvaluator(selector, bexpr.WithMaxExpressions(maxSelectorSteps))
	if err != nil {
		return false
	}
	matches, err = evaluator.Evaluate(id)
	return matches && err == nil
}

// TokenName returns the name of this identity's token from a method, whose whole name is given.
func (id *Identity) TokenName(m *acl.AuthMethod, methodName string) string {
	values := tokenVariables(m, methodName, id.Value)
	name := expand(m.TokenNameFormat, func(variable string) string { return cut(values[variable]) })
	return cut(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, name))
}

func cut(name string) string { return strings.ToValidUTF8(name[:min(len(name), maxName)], "") }

// variables returns what a bind name may hold, with the values of the claims if there are any.
func variables(c *acl.MethodConfig, claims map[string]string) map[string]string {
	values := map[string]string{}
	for _, name := range c.ClaimMappings {
		values["value."+name] = claims[name]
	}
	return values
}

func tokenVariables(m *acl.AuthMethod, methodName string, claims map[string]string) map[string]string {
	values := variables(&m.Config, claims)
	values["auth_method_type"], values["auth_method_name"] = m.Type, methodName
	return values
}

// expand makes one pass, so what a value holds is never expanded itself.
func expand(template string, valueOf func(variable string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(found string) string {
		return valueOf(placeholder.FindStringSubmatch(found)[1])
	})
}

func checkTemplate(template string, known map[string]string) (err error) {
	if len(template) > maxTemplate {
		return fmt.Errorf("it is longer than %d bytes", maxTemplate)
	}
	rest := expand(template, func(variable string) string {
		if _, ok := known[variable]; !ok {
			err = fmt.Errorf("%q is unknown: a claim is ${value.NAME}, with a NAME from the method's ClaimMappings", variable)
		}
		return ""
	})
	if strings.Contains(rest, "${") {
		return errors.New("only a variable's name may stand between ${ and }")
	}
	return err
}
