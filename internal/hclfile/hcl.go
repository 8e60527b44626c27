package hclfile

import (
	"slices"

	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// hclParser builds nodes from the library's tokens. The library's own parser recurses
// without limit, drops a last key that has no value, and quotes secrets in its errors.
type hclParser struct {
	scanner *scanner.Scanner
	tok     token.Token
	err     error // the first; from then on every token is EOF, which ends every loop
}

func parseHCL(text []byte) (root node, err error) {
	// A heredoc's end marker counts only with a newline after it.
	p := hclParser{scanner: scanner.New(slices.Concat(text, []byte("\n")))}
	p.scanner.Error = func(pos token.Pos, message string) { p.fail(errorAt(pos.Line, "%s", message)) }
	defer func() {
		// Token.Value panics on a literal that it cannot unquote.
		if recover() != nil {
			p.fail(errorAt(p.tok.Pos.Line, "this value is malformed"))
			err = p.err
		}
	}()
	p.next()
	root = node{kind: object, line: 1, children: p.items(0)}
	if p.tok.Type == token.RBRACE {
		p.fail(errorAt(p.tok.Pos.Line, "this } closes nothing"))
	}
	return root, p.err
}

func (p *hclParser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.tok.Type = token.EOF
}

func (p *hclParser) next() {
	for p.err == nil {
		if p.tok = p.scanner.Scan(); p.tok.Type != token.COMMENT && p.err == nil {
			return
		}
	}
	p.tok.Type = token.EOF
}

// accept passes over the current token if it is of type t.
func (p *hclParser) accept(t token.Type) bool {
	found := p.tok.Type == t
	if found {
		p.next()
	}
	return found
}

func (p *hclParser) at(types ...token.Type) bool { return slices.Contains(types, p.tok.Type) }

// items reads the body of a block or of the file.
func (p *hclParser) items(depth int) []node {
	var items []node
	for !p.at(token.RBRACE, token.EOF) {
		items = append(items, p.item(depth+1, false))
		p.accept(token.COMMA)
	}
	return items
}

// item reads an attribute or a block, or what remains of a block from one of its labels on.
func (p *hclParser) item(depth int, isLabel bool) node {
	line := p.tok.Pos.Line
	if depth > maxDepth {
		p.fail(tooDeep(line))
	}
	if !p.at(token.IDENT, token.STRING) {
		p.fail(errorAt(line, "expected a key"))
		return node{}
	}
	key := p.tok.Value().(string)
	p.next()

	var n node
	switch {
	case p.at(token.LBRACE), !isLabel && p.accept(token.ASSIGN):
		n = p.value(depth, line)
	case p.at(token.IDENT, token.STRING):
		n = node{kind: object, children: []node{p.item(depth+1, true)}}
	default:
		p.fail(errorAt(line, "expected KEY = VALUE, or a block in braces"))
	}
	n.key, n.line = key, line
	return n
}

// value reads a value. If there is none, the error names keyLine.
func (p *hclParser) value(depth, keyLine int) node {
	n := node{kind: scalar, line: p.tok.Pos.Line}
	switch {
	case depth > maxDepth:
		p.fail(tooDeep(n.line))
	case p.at(token.NUMBER, token.FLOAT, token.BOOL):
		n.text = p.tok.Text
		p.next()
	case p.at(token.STRING, token.HEREDOC):
		n.text = p.tok.Value().(string)
		p.next()
	case p.accept(token.LBRACE):
		n.kind, n.children = object, p.items(depth)
		if !p.accept(token.RBRACE) {
			p.fail(errorAt(n.line, "this { is never closed"))
		}
	case p.accept(token.LBRACK):
		n.kind, n.children = list, p.elements(depth)
		if !p.accept(token.RBRACK) {
			p.fail(errorAt(n.line, "this list lacks a comma or its closing ]"))
		}
	default:
		p.fail(errorAt(keyLine, "expected a value; text goes in double quotes"))
	}
	return n
}

func (p *hclParser) elements(depth int) []node {
	var elements []node
	for !p.at(token.RBRACK, token.EOF) {
		elements = append(elements, p.value(depth+1, p.tok.Pos.Line))
		if !p.accept(token.COMMA) {
			break
		}
	}
	return elements
}
