package hclfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// jsonParser builds nodes from tokens, which keeps their lines, order and repeated keys.
type jsonParser struct {
	tokens *json.Decoder
	text   []byte
	offset int64 // how far lines have been counted
	line   int
}

func parseJSON(text []byte) (node, error) {
	p := jsonParser{tokens: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	p.tokens.UseNumber()
	// Unmarshal, unlike Token, says where in the whole text a syntax error is.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return node{}, errorAt(p.lineAt(max(syntax.Offset-1, 0)), "invalid JSON: %w", syntax)
	}
	return p.value(0)
}

// lineAt returns the line of an offset, which is not before the last one asked about.
func (p *jsonParser) lineAt(offset int64) int {
	p.line += bytes.Count(p.text[p.offset:offset], []byte("\n"))
	p.offset = offset
	return p.line
}

func (p *jsonParser) value(depth int) (node, error) {
	tok, err := p.tokens.Token()
	line := p.lineAt(p.tokens.InputOffset())
	switch {
	case err != nil:
		return node{}, errorAt(line, "invalid JSON: %w", err)
	case depth > maxDepth:
		return node{}, tooDeep(line)
	case tok == nil:
		return node{kind: null, line: line}, nil
	case tok == json.Delim('{'):
		return p.children(node{kind: object, line: line}, depth+1)
	case tok == json.Delim('['):
		return p.children(node{kind: list, line: line}, depth+1)
	}
	return node{kind: scalar, line: line, text: fmt.Sprint(tok)}, nil
}

// children fills in an object or a list whose opening bracket has been read.
func (p *jsonParser) children(parent node, depth int) (node, error) {
	for p.tokens.More() {
		child, err := p.value(depth)
		if key := child; err == nil && parent.kind == object {
			child, err = p.value(depth)
			child.key, child.line = key.text, key.line
		}
		if err != nil {
			return node{}, err
		}
		parent.children = append(parent.children, child)
	}
	_, err := p.value(0) // the closing bracket
	return parent, err
}
