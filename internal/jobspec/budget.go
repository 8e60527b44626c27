package jobspec

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Work is counted in units of about one byte made or read. Every intermediate
// result is paid for in full, shared or not, so the budget bounds both memory
// and time. Whatever could cost much more than its inputs pays in advance.
const (
	maxWork = 64 << 20
	// maxTime catches any work that is priced too low.
	maxTime = 10 * time.Second

	valueCost    = 64   // any value, besides its text
	fractionCost = 4096 // cty prints a fraction, all 512 bits, even to compare it
	setFactor    = 16   // cty sorts a set each time it reads one

	maxExponent      = 308 // decimal, as for a float64
	maxNumeralLength = 400
)

var (
	errWork       = fmt.Errorf("the job needs more than %d MiB of intermediate values, or the like in work", maxWork>>20)
	errTime       = fmt.Errorf("the job took more than %v to evaluate", maxTime)
	errDeepValue  = fmt.Errorf("a value is nested more than %d levels deep", maxDepth)
	errWildNumber = fmt.Errorf("a number's size must be between 1e-%d and 1e%[1]d", maxExponent)
)

// budget is the work left to one job. Once it fails it stays failed, so try()
// and can() cannot hide a limit.
type budget struct {
	left     float64 // products of sizes cannot overflow a float
	deadline time.Time
	failure  error
}

func (b *budget) fail(err error) error {
	if b.failure == nil {
		b.failure = err
	}
	return b.failure
}

func (b *budget) spend(units float64) error {
	if b.left -= units; b.left < 0 {
		return b.fail(errWork)
	}
	if time.Until(b.deadline) < 0 {
		return b.fail(errTime)
	}
	return b.failure
}

func overLimit(at hcl.Range, err error) error {
	return errorAt(at, "Limit exceeded", "Evaluation stopped here: %v.", err)
}

// size measures a value, counting all that is inside it.
type size struct {
	values float64
	units  float64
	read   float64 // the work of going through it once, which is more for sets
	sets   bool
}

func (s *size) add(units, factor float64) {
	s.units += units
	s.read += units * factor
}

// unifying is the cost of finding one type for the values, for which cty
// compares every pair. One set among them may make sets of the rest.
func (s size) unifying() float64 {
	if s.sets {
		return s.deduplicating()
	}
	return s.values * s.values / 4
}

// deduplicating is the cost of comparing each value with every other.
func (s size) deduplicating() float64 { return s.values * s.units / 4 }

// measure returns the size of the values, and fails the budget on one that is
// too deep, too large for what is left, or holds a wild number.
func (b *budget) measure(values ...cty.Value) size {
	var s size
	for _, v := range values {
		b.measureValue(v, 0, 1, &s)
	}
	if s.read > b.left {
		_ = b.fail(errWork)
	}
	return s
}

func (b *budget) measureValue(v cty.Value, depth int, factor float64, s *size) {
	s.values++
	s.add(valueCost, factor)
	ty := v.Type()
	switch {
	case depth > maxDepth:
		_ = b.fail(errDeepValue)
	case !v.IsKnown() || v.IsNull() || ty.IsCollectionType() && v.LengthInt() == 0:
		b.measureType(ty, s)
	case ty == cty.String:
		s.add(float64(len(v.AsString())), factor)
	case ty == cty.Number:
		if n := v.AsBigFloat(); wildNumber(n) {
			_ = b.fail(errWildNumber)
		} else if _, accuracy := n.Int64(); accuracy != big.Exact {
			// Each leading zero is another digit to work out.
			s.add(float64(fractionCost*(1+max(0, -n.MantExp(nil))/64)), factor)
		}
	case v.CanIterateElements():
		if ty.IsSetType() {
			s.sets, factor = true, factor*setFactor
		}
		for it := v.ElementIterator(); b.failure == nil && s.read <= b.left && it.Next(); {
			key, element := it.Element()
			if isMapping(ty) {
				s.add(float64(len(key.AsString())), factor)
			}
			b.measureValue(element, depth+1, factor, s)
		}
	}
}

// measureType sizes the type of an empty value, which can still be large.
func (b *budget) measureType(ty cty.Type, s *size) {
	if s.add(valueCost, 1); s.read > b.left {
		return
	}
	s.sets = s.sets || ty.IsSetType()
	switch {
	case ty.IsCollectionType():
		b.measureType(ty.ElementType(), s)
	case ty.IsTupleType():
		for _, element := range ty.TupleElementTypes() {
			b.measureType(element, s)
		}
	case ty.IsObjectType():
		for _, attribute := range ty.AttributeTypes() {
			b.measureType(attribute, s)
		}
	}
}

// convert is cty's conversion, paid for in advance.
func (b *budget) convert(v cty.Value, to cty.Type) (cty.Value, error) {
	if to == cty.DynamicPseudoType || v.Type().Equals(to) {
		return v, nil
	}
	if !to.IsPrimitiveType() {
		_ = b.spend(b.measure(v).unifying())
	}
	if b.prepay(v, to); b.failure != nil {
		return cty.DynamicVal, b.failure
	}
	return convert.Convert(v, to)
}

// prepay finds the costly parts of a conversion: strings that would become
// wild numbers, sets, and attributes to fill in.
func (b *budget) prepay(v cty.Value, to cty.Type) {
	switch {
	case b.failure != nil:
	case to == cty.Number && isString(v) && wildNumeral(v.AsString()):
		_ = b.fail(errWildNumber)
	case to.IsPrimitiveType() || to == cty.DynamicPseudoType:
	case !iterable(v) || v.LengthInt() == 0:
		_ = b.spend(b.measure(cty.NullVal(to)).units)
	default:
		if to.IsSetType() {
			_ = b.spend(b.measure(v).deduplicating())
		} else if to.IsObjectType() {
			_ = b.spend(b.measure(cty.NullVal(to)).units)
		}
		i := 0
		for key, element := range v.Elements() {
			b.prepay(element, elementType(to, key, i))
			i++
		}
	}
}

// elementType returns the type that ty wants for its i'th element, of this key.
func elementType(ty cty.Type, key cty.Value, i int) cty.Type {
	switch {
	case ty.IsCollectionType():
		return ty.ElementType()
	case ty.IsTupleType() && i < ty.Length():
		return ty.TupleElementType(i)
	case ty.IsObjectType() && isString(key) && ty.HasAttribute(key.AsString()):
		return ty.AttributeType(key.AsString())
	}
	return cty.DynamicPseudoType
}

// wildNumber reports whether n is too large or small to print or add cheaply:
// 1e999999999 is short to write, and has a billion digits.
func wildNumber(n *big.Float) bool {
	f, _ := n.Float64()
	f = math.Abs(f)
	return f > math.Pow10(maxExponent) || n.Sign() != 0 && f < math.Pow10(-maxExponent)
}

var numeral = regexp.MustCompile(`^[+-]?[0-9.]+(?:[eEpP]([+-]?[0-9]+))?`)

// wildNumeral reports whether s is too costly to read as a number. It lets
// through some wild numbers, but only those that are cheap to refuse later.
func wildNumeral(s string) bool {
	match := numeral.FindStringSubmatch(s[:min(len(s), maxNumeralLength+1)])
	if match == nil {
		return false
	}
	exponent, err := strconv.Atoi(match[1])
	return len(s) > maxNumeralLength || errors.Is(err, strconv.ErrRange) || exponent > maxExponent || exponent < -maxExponent
}

func isString(v cty.Value) bool { return v.Type() == cty.String && v.IsKnown() && !v.IsNull() }

func isMapping(ty cty.Type) bool { return ty.IsObjectType() || ty.IsMapType() }

func iterable(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.CanIterateElements() }
