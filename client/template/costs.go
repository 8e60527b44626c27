package template

import (
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"drover/internal/templang"
)

// A cost is the most that a call may take, in bytes or in work that counts as much.
// It is charged beforehand. size is that of all the arguments.
type cost func(args []reflect.Value, size float64) float64

// costOf returns nil for a function whose work and result are in proportion to its arguments.
func costOf(name string) cost {
	name = strings.ToLower(strings.TrimPrefix(name, templang.SprigPrefix))
	switch strings.TrimPrefix(name, "must") {
	case "repeat":
		return func(a []reflect.Value, _ float64) float64 { return magnitude(a[0]) * length(a[1]) }
	case "indent", "nindent":
		return func(a []reflect.Value, _ float64) float64 { return magnitude(a[0]) * (occurrences(a[1], "\n") + 1) }
	case "replace", "replaceall":
		return func(a []reflect.Value, _ float64) float64 { return occurrences(a[2], a[0].String()) * length(a[1]) }
	case "join":
		return func(a []reflect.Value, size float64) float64 { return length(a[0]) * size / 8 }
	case "wrapwith":
		return func(a []reflect.Value, _ float64) float64 { return length(a[1]) * length(a[2]) }
	case "loop", "until", "untilstep", "seq", "randalphanum", "randalpha", "randascii", "randnumeric", "randbytes":
		return func(a []reflect.Value, _ float64) float64 { return 64 * magnitude(reflect.ValueOf(interfaces(a))) }
	case "split", "splitlist", "splitn", "splittomap", "parsejson", "parseyaml", "fromjson", "explodemap", "bymeta", "bytag", "semvercompare":
		return func(_ []reflect.Value, size float64) float64 { return 64 * size }
	case "uniq", "without", "containsall", "containsany", "containsnone", "containsnotall", "addf", "subf", "mulf", "divf":
		return func(_ []reflect.Value, size float64) float64 { return size * size / 1024 }
	case "trim", "trimall":
		return func(a []reflect.Value, size float64) float64 { return length(a[0]) * (size - length(a[0])) / 64 }
	case "bcrypt", "htpasswd", "sockaddr":
		return func([]reflect.Value, float64) float64 { return 1 << 20 }
	case "printf":
		return printfCost
	case "regexmatch", "regexfind":
		return func(a []reflect.Value, size float64) float64 { return instructions(a[0]) * size / 16 }
	case "regexfindall", "regexsplit", "regexreplaceall", "regexreplaceallliteral":
		// Each match may scan the rest of the text, and may be replaced by all of it.
		return func(a []reflect.Value, size float64) float64 {
			return instructions(a[0])*size*(size+256)/256 + length(a[1])*length(a[2])
		}
	}
	return nil
}

func length(v reflect.Value) float64 {
	if v.Kind() != reflect.String {
		return 0
	}
	return float64(v.Len())
}

func occurrences(v reflect.Value, part string) float64 {
	return float64(strings.Count(v.String(), part))
}

// magnitude returns the largest absolute value of the numbers in v.
func magnitude(v reflect.Value) (largest float64) {
	switch v.Kind() {
	case reflect.Interface:
		return magnitude(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			largest = max(largest, magnitude(v.Index(i)))
		}
	default:
		if n, err := numberOf(v); err == nil {
			largest = math.Abs(n.float)
		}
	}
	return largest
}

// instructions returns the length of a regular expression's program.
func instructions(pattern reflect.Value) float64 {
	const maxPattern = 4 << 10
	if pattern.Len() > maxPattern {
		return math.Inf(1)
	}
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return 0 // the function says what is wrong
	}
	var count func(*syntax.Regexp) float64
	count = func(re *syntax.Regexp) float64 {
		n := 1.0
		if re.Op == syntax.OpLiteral {
			n = float64(len(re.Rune))
		}
		for _, sub := range re.Sub {
			n += count(sub)
		}
		return n * float64(max(re.Min, re.Max, 1))
	}
	return count(parsed)
}

var (
	verbFlags = regexp.MustCompile(`%[^a-zA-Z%]*`)
	widths    = regexp.MustCompile(`[0-9]+|\*`)
)

// printfCost allows for verbs that repeat an argument, and for widths, which pad each element of a list.
func printfCost(args []reflect.Value, size float64) (total float64) {
	format := args[0].String()
	size -= float64(len(format))
	for _, flags := range verbFlags.FindAllString(format, -1) {
		if strings.Contains(flags, "[") {
			total += size
		}
		for _, width := range widths.FindAllString(flags, -1) {
			n, err := strconv.ParseFloat(width, 64)
			if err != nil {
				n = magnitude(args[1])
			}
			total += n * size / 8
		}
	}
	return total
}
