package jobspec

import (
	"bytes"
	"errors"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is the most bytes that a job file or a file of variables may hold.
const maxFileSize = 1 << 20

const (
	maxDepth      = 64   // of blocks, brackets, templates and values
	maxOperators  = 1000 // in one expression, at one depth
	maxNameLength = 256

	// HCL joins the lines of a string by copying all that came before, which
	// is quick but quadratic. This many bytes copied count as one unit of work.
	copiedPerUnit = 64
)

// decodeText returns a file's text as UTF-8 with no byte order mark.
func decodeText(name string, raw []byte) ([]byte, error) {
	if len(raw) > maxFileSize {
		return nil, errorAt(hcl.Range{Filename: name}, "File too large", "The limit is %d MiB.", maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, errorAt(hcl.Range{Filename: name}, "Invalid character encoding", "%v.", err)
	}
	return text, nil
}

// opensJSON tells the syntaxes apart: no native file starts with a brace.
func opensJSON(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// parseFile parses either syntax of HCL, and returns the decoded text too.
func (p *parser) parseFile(name string, raw []byte) (hcl.Body, []byte, error) {
	text, err := decodeText(name, raw)
	if err != nil {
		return nil, nil, err
	}
	var file *hcl.File
	var diags hcl.Diagnostics
	if opensJSON(text) {
		if err := checkJSON(name, text, nil); err != nil {
			return nil, nil, err
		}
		file, diags = hcljson.Parse(text, name)
	} else {
		if err := p.checkTokens(hclsyntax.LexConfig(text, name, hcl.InitialPos)); err != nil {
			return nil, nil, err
		}
		file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if diags.HasErrors() {
		return nil, nil, diags
	}
	return file.Body, text, nil
}

// parseExpression parses a value given outside any file.
func (p *parser) parseExpression(name, value string) (hcl.Expression, error) {
	text, err := decodeText(name, []byte(value))
	if err != nil {
		return nil, err
	}
	if err := p.checkTokens(hclsyntax.LexExpression(text, name, hcl.InitialPos)); err != nil {
		return nil, err
	}
	expr, diags := hclsyntax.ParseExpression(text, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return expr, nil
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// level is what checkTokens knows about one open bracket or string.
type level struct {
	closer     hclsyntax.TokenType
	operators  int // in the current expression
	directives int // open %{if} and %{for}
	text       int // bytes that HCL copies to add one more piece to this string
}

// checkTokens refuses text on which HCL's parser would recurse too deeply or
// work too long. It takes the results of a lexer, which does neither.
func (b *budget) checkTokens(tokens hclsyntax.Tokens, diags hcl.Diagnostics) error {
	if diags.HasErrors() {
		return diags
	}
	levels := make([]level, 1, maxDepth+2)
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		if err := b.checkToken(token, top, tokens[i+1:]); err != nil {
			return err
		}
		if closer, opens := closers[token.Type]; opens {
			levels = append(levels, level{closer: closer})
		} else if token.Type == top.closer && len(levels) > 1 {
			levels = levels[:len(levels)-1]
		}
		if len(levels)-1 > maxDepth || top.directives > maxDepth {
			return tooDeep(token.Range)
		}
	}
	return nil
}

func (b *budget) checkToken(token hclsyntax.Token, in *level, rest hclsyntax.Tokens) error {
	switch token.Type {
	case hclsyntax.TokenIdent:
		if len(token.Bytes) > maxNameLength {
			return errorAt(token.Range, "Name too long", "The limit is %d bytes.", maxNameLength)
		}
	case hclsyntax.TokenNumberLit:
		if wildNumeral(string(token.Bytes)) {
			return errorAt(token.Range, "Invalid number", "%v.", errWildNumber)
		}
	case hclsyntax.TokenComma, hclsyntax.TokenEqual:
		in.operators = 0
	case hclsyntax.TokenStringLit, hclsyntax.TokenQuotedLit, hclsyntax.TokenTemplateInterp:
		const slot = 16 // the pieces' own list is copied too
		in.text += len(token.Bytes) + slot
		if errors.Is(b.spend(float64(in.text)/copiedPerUnit), errWork) {
			return errorAt(token.Range, "String too long", "It has too many lines; keep the text in a file of its own and read it with file().")
		}
	case hclsyntax.TokenTemplateControl:
		in.directives = max(0, in.directives+directiveDepth(rest))
	case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar,
		hclsyntax.TokenSlash, hclsyntax.TokenPercent, hclsyntax.TokenQuestion, hclsyntax.TokenDot,
		hclsyntax.TokenOBrack, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenDoubleColon,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan,
		hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
		if in.operators++; in.operators > maxOperators {
			return errorAt(token.Range, "Expression too long", "The limit is %d operators.", maxOperators)
		}
	}
	return nil
}

// directiveDepth returns the change in nesting made by the template directive
// whose tokens follow.
func directiveDepth(tokens hclsyntax.Tokens) int {
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment {
			continue
		}
		switch string(token.Bytes) {
		case "if", "for":
			return 1
		case "endif", "endfor":
			return -1
		}
		break
	}
	return 0
}

func tooDeep(at hcl.Range) error {
	return errorAt(at, "Nested too deeply", "The limit is %d levels.", maxDepth)
}
