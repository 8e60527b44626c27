package jobspec

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	resyntax "regexp/syntax"
	"strconv"
	"strings"

	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"go.yaml.in/yaml/v3"
)

// estimate returns an upper bound on the units of work that a call will take.
// The arguments have the types that the function declares.
type estimate func(b *budget, args []cty.Value) (float64, error)

func textLength(v cty.Value) float64 { return float64(len(v.AsString())) }

func count(v cty.Value) float64 {
	if !iterable(v) {
		return 1
	}
	return float64(v.LengthInt())
}

func toFloat(v cty.Value) float64 {
	f, _ := v.AsBigFloat().Float64()
	return f
}

func unifyCost(b *budget, args []cty.Value) (float64, error) {
	return b.measure(args...).unifying(), nil
}

func setCost(b *budget, args []cty.Value) (float64, error) {
	return b.measure(args...).deduplicating(), nil
}

func containsCost(b *budget, args []cty.Value) (float64, error) {
	return count(args[0]) * b.measure(args[1]).read, nil
}

// lookupCost pays for converting the default to the type of a map's elements.
func lookupCost(b *budget, args []cty.Value) (float64, error) {
	if ty := args[0].Type(); ty.IsMapType() {
		b.prepay(args[2], ty.ElementType())
	}
	return b.measure(args[2]).unifying(), nil
}

func productCost(b *budget, args []cty.Value) (float64, error) {
	rows, row, sets := 1.0, float64(valueCost), false
	for _, arg := range args {
		n := max(1, count(arg))
		rows *= n
		row += b.measure(arg).units / n
		sets = sets || arg.Type().IsSetType()
	}
	cost := rows*row + b.measure(args...).unifying()
	if sets {
		cost += size{values: rows, units: rows * row}.deduplicating()
	}
	return cost, nil
}

func indentCost(_ *budget, args []cty.Value) (float64, error) {
	if toFloat(args[0]) < 0 {
		return 0, errors.New("the number of spaces is negative")
	}
	return toFloat(args[0]) * float64(1+strings.Count(args[1].AsString(), "\n")), nil
}

func joinCost(_ *budget, args []cty.Value) (cost float64, _ error) {
	for _, list := range args[1:] {
		cost += count(list) * textLength(args[0])
	}
	return cost, nil
}

func splitCost(_ *budget, args []cty.Value) (float64, error) {
	return valueCost * float64(strings.Count(args[1].AsString(), args[0].AsString())), nil
}

func trimCost(_ *budget, args []cty.Value) (float64, error) {
	return textLength(args[0]) * textLength(args[1]) / 16, nil
}

func replaceCost(_ *budget, args []cty.Value) (float64, error) {
	return float64(strings.Count(args[0].AsString(), args[1].AsString())) * textLength(args[2]), nil
}

// regexReplaceCost counts the matches, as far as the budget allows: finding
// each one may run the whole pattern over the whole text.
func regexReplaceCost(b *budget, args []cty.Value) (float64, error) {
	text, pattern, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	const compiling = 4096 // for each byte, since x{1000} is a thousand steps
	if err := b.spend(textLength(args[1]) * compiling); err != nil {
		return 0, err
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return 0, err
	}
	tree, _ := resyntax.Parse(pattern, resyntax.Perl) // as Compile just did
	program, _ := resyntax.Compile(tree.Simplify())
	search := float64(len(text)*len(program.Inst)*(1+re.NumSubexp()/8))/4 + valueCost
	matches := float64(len(re.FindAllStringIndex(text, int(b.left/search))))
	copied := float64(strings.Count(replacement, "$") * len(text))
	return (matches+1)*(search+textLength(args[2])) + copied, nil
}

var formatVerb = regexp.MustCompile(`%[-+# 0]*([0-9]*)\.?([0-9]*)(?:\[([0-9]+)\])?(.)`)

func formatCost(b *budget, args []cty.Value) (float64, error) {
	return b.formatCost(args[0].AsString(), args[1:], false), nil
}

func formatListCost(b *budget, args []cty.Value) (float64, error) {
	return b.formatCost(args[0].AsString(), args[1:], true), nil
}

// formatCost adds up each verb's width, precision and argument. With lists,
// the format is applied once for each element of the arguments that have them.
func (b *budget) formatCost(format string, args []cty.Value, lists bool) float64 {
	if b.spend(valueCost*float64(strings.Count(format, "%"))) != nil {
		return 0
	}
	rows, row, next := 1.0, float64(len(format)+valueCost*len(args)), 0
	for _, arg := range args {
		if lists && !isMapping(arg.Type()) {
			rows = max(rows, count(arg))
		}
	}
	for _, verb := range formatVerb.FindAllStringSubmatch(format, -1) {
		width, _ := strconv.ParseFloat(verb[1], 64) // 0 if absent
		precision, _ := strconv.ParseFloat(verb[2], 64)
		row += width + precision
		if verb[4] == "%" {
			continue
		}
		if verb[3] != "" {
			n, err := strconv.Atoi(verb[3])
			if err != nil {
				return math.Inf(1)
			}
			next = n - 1
		}
		if next >= 0 && next < len(args) && b.failure == nil {
			b.prepayVerb(verb[4], args[next], rows, lists)
		}
		next++
	}
	return rows * row
}

func (b *budget) prepayVerb(verb string, arg cty.Value, rows float64, lists bool) {
	number := cty.Number
	if lists && iterable(arg) && !isMapping(arg.Type()) {
		rows, number = 1, cty.List(cty.Number)
	}
	if b.spend(rows*b.measure(arg).read) == nil && strings.Contains("bdoxXeEfgG", verb) {
		b.prepay(arg, number)
	}
}

func parseIntCost(b *budget, args []cty.Value) (float64, error) {
	n := b.measure(args[0]).units
	return n * n / 16, nil
}

// bcryptCost doubles with each step of the function's own cost, which is 10
// if absent or too low.
func bcryptCost(_ *budget, args []cty.Value) (float64, error) {
	const round, lowest, usual = 4096, 4, 10
	if len(args) > 1 && toFloat(args[1]) >= lowest {
		return round * math.Exp2(toFloat(args[1])), nil
	}
	return round * math.Exp2(usual), nil
}

// rsaCost is cubic in the length of the key, and admits one of 8192 bits.
func rsaCost(_ *budget, args []cty.Value) (float64, error) {
	return math.Pow(textLength(args[1]), 3) / 8192, nil
}

// decodeFactor is the cost of each byte of a document that becomes values.
const decodeFactor = 32

func csvCost(_ *budget, args []cty.Value) (float64, error) {
	// Each row becomes an object that repeats the header.
	text := args[0].AsString()
	header, _ := csv.NewReader(strings.NewReader(text)).Read()
	repeated := strings.Count(text, "\n") * len(strings.Join(header, ","))
	return decodeFactor*textLength(args[0]) + float64(repeated), nil
}

func jsonCost(b *budget, args []cty.Value) (float64, error) {
	if err := b.spend(decodeFactor * textLength(args[0])); err != nil {
		return 0, err
	}
	if err := checkJSON("the argument", []byte(args[0].AsString()), nil); err != nil {
		return 0, errors.New(describe(err, nil))
	}
	return 0, nil
}

// yamlCost pays for the document with its aliases expanded.
func yamlCost(b *budget, args []cty.Value) (float64, error) {
	if err := b.spend(4 * decodeFactor * textLength(args[0])); err != nil {
		return 0, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(args[0].AsString()), &document); err != nil {
		return 0, err
	}
	return 0, b.prepayYAML(&document, 0)
}

func (b *budget) prepayYAML(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return errDeepValue
	}
	if node.Alias != nil {
		return b.prepayYAML(node.Alias, depth+1)
	}
	if err := b.spend(float64(valueCost + len(node.Value))); err != nil {
		return err
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && wildKey(cmp.Or(child.Alias, child)) {
			return errWildNumber
		}
		if err := b.prepayYAML(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// wildKey reports whether a key is a wild number, which would be printed.
func wildKey(key *yaml.Node) bool {
	mayBeNumber := key.Style == 0 || key.Style&yaml.TaggedStyle != 0
	return mayBeNumber && wildNumeral(strings.ReplaceAll(key.Value, "_", ""))
}

// fileCost is the size of the file, which must have one: a device or a pipe
// might never end.
func fileCost(dir string) estimate {
	return func(_ *budget, args []cty.Value) (float64, error) {
		expanded, err := filesystem.PathExpandFunc.Call(args)
		if err != nil {
			return 0, err
		}
		path := expanded.AsString()
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return 0, fmt.Errorf("no file exists at %s", path)
		case err != nil:
			return 0, err
		case !info.Mode().IsRegular():
			return 0, fmt.Errorf("%s is not a regular file", path)
		}
		return float64(info.Size()), nil
	}
}
