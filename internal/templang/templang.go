// Package templang is the language of task templates: Go's text/template with the
// functions of consul-template. Servers use it to refuse what no node could render.
package templang

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"
)

// Limits on a template's text. The parser recurses, and searches its variables one by one.
const (
	MaxBytes     = 1 << 20
	maxActions   = 10_000
	maxVariables = 2_000
	maxNesting   = 100
)

// Main is the name of the tree that a template starts in.
const Main = "template"

// Program is a parsed template.
type Program struct {
	Trees map[string]*parse.Tree // Main, and those that it defines
	Calls map[string]bool        // the functions that it names
}

// Check says why a template cannot be rendered anywhere. Empty delimiters are {{ and }}.
func Check(text, left, right string) error {
	_, err := Parse(text, left, right)
	return err
}

// Parse reads a template, and refuses one that names a function that does not exist.
func Parse(text, left, right string) (*Program, error) {
	if left == "" {
		left = "{{"
	}
	switch {
	case len(text) > MaxBytes:
		return nil, fmt.Errorf("the template is larger than %d MiB", MaxBytes>>20)
	case strings.Count(text, left) > maxActions:
		return nil, fmt.Errorf("the template has more than %d actions", maxActions)
	case strings.Count(text, ":=") > maxVariables:
		return nil, fmt.Errorf("the template declares more than %d variables", maxVariables)
	}
	p := &Program{Trees: map[string]*parse.Tree{}, Calls: map[string]bool{}}
	main := parse.New(Main)
	main.Mode = parse.SkipFuncCheck
	if _, err := main.Parse(text, left, right, p.Trees); err != nil {
		return nil, Explain(err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Trees)) {
		err := Walk(p.Trees[name].Root, func(node parse.Node) error {
			call, ok := node.(*parse.IdentifierNode)
			if !ok {
				return nil
			}
			p.Calls[call.Ident] = true
			if why := refuse(call.Ident); why != "" {
				return fmt.Errorf("line %d: function %.64q %s", 1+strings.Count(text[:call.Pos], "\n"), call.Ident, why)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Explain rewords an error of text/template to start with its line.
func Explain(err error) error {
	return errors.New(strings.NewReplacer("template: "+Main+":", "line ", `executing "`+Main+`" `, "").Replace(err.Error()))
}

// Walk visits every node under root, each after its children.
func Walk(root parse.Node, visit func(parse.Node) error) error { return walk(root, visit, 0) }

func walk(node parse.Node, visit func(parse.Node) error, depth int) error {
	if depth > 2*maxNesting { // a level is two nodes: a block and its list, or a pipeline and its command
		return fmt.Errorf("the template nests more than %d deep", maxNesting)
	}
	for _, child := range children(node) {
		if err := walk(child, visit, depth+1); err != nil {
			return err
		}
	}
	return visit(node)
}

func children(node parse.Node) (all []parse.Node) {
	branch := func(b *parse.BranchNode) []parse.Node {
		if b.ElseList == nil {
			return []parse.Node{b.Pipe, b.List}
		}
		return []parse.Node{b.Pipe, b.List, b.ElseList}
	}
	switch n := node.(type) {
	case *parse.ListNode:
		return n.Nodes
	case *parse.ActionNode:
		return []parse.Node{n.Pipe}
	case *parse.IfNode:
		return branch(&n.BranchNode)
	case *parse.RangeNode:
		return branch(&n.BranchNode)
	case *parse.WithNode:
		return branch(&n.BranchNode)
	case *parse.TemplateNode:
		if n.Pipe != nil {
			return []parse.Node{n.Pipe}
		}
	case *parse.PipeNode:
		for _, command := range n.Cmds {
			all = append(all, command)
		}
	case *parse.CommandNode:
		return n.Args
	case *parse.ChainNode:
		return []parse.Node{n.Node}
	}
	return all
}
