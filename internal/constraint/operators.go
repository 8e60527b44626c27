package constraint

import (
	"cmp"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"
)

// A test judges the left value, and a builder makes one from the right value.
type (
	test    func(left string) bool
	builder func(right string) (test, error)
)

type operator struct {
	build       builder
	unary       bool // it has no right side
	whenMissing bool
}

var (
	equal   = operator{build: binary(func(l, r string) bool { return l == r })}
	unequal = operator{build: binary(func(l, r string) bool { return l != r }), whenMissing: true}
)

var operators = map[string]operator{
	"=": equal, "==": equal, "is": equal,
	"!=": unequal, "not": unequal,

	"<":  {build: ordered("<")},
	"<=": {build: ordered("<=")},
	">":  {build: ordered(">")},
	">=": {build: ordered(">=")},

	"regexp":  {build: matches},
	"version": {build: inVersionRange},
	"semver":  {build: inSemverRange},

	"set_contains":     {build: containsAll},
	"set_contains_all": {build: containsAll},
	"set_contains_any": {build: containsAny},

	"is_set":     {build: binary(func(_, _ string) bool { return true }), unary: true},
	"is_not_set": {build: binary(func(_, _ string) bool { return false }), unary: true, whenMissing: true},
}

// relations says which results of a three-way comparison each sign accepts.
var relations = map[string]func(order int) bool{
	"":   func(order int) bool { return order == 0 },
	"=":  func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

func binary(holds func(left, right string) bool) builder {
	return func(right string) (test, error) {
		return func(left string) bool { return holds(left, right) }, nil
	}
}

func ordered(sign string) builder {
	return binary(func(left, right string) bool { return relations[sign](compare(left, right)) })
}

// compare orders two values as integers if both are, else as floats, else as text.
func compare(left, right string) int {
	if l, err := strconv.ParseInt(left, 10, 64); err == nil {
		if r, err := strconv.ParseInt(right, 10, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	if l, err := strconv.ParseFloat(left, 64); err == nil {
		if r, err := strconv.ParseFloat(right, 64); err == nil {
			return cmp.Compare(l, r)
		}
	}
	return strings.Compare(left, right)
}

// maxRepeated bounds how much {n,m} repeats may grow a pattern. Each copy costs
// memory and time on every server, so a short pattern could otherwise cost megabytes.
const maxRepeated = 1000

func matches(pattern string) (test, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if expandedSize(tree) > len(pattern)+maxRepeated {
		return nil, fmt.Errorf("its {n,m} repeats add more than %d characters: use + or *", maxRepeated)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return re.MatchString, nil
}

// expandedSize counts a pattern's characters and classes with its repeats written out.
func expandedSize(re *syntax.Regexp) int {
	size := 0
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpRepeat:
		return size * max(re.Min, re.Max, 1)
	}
	return max(size, 1)
}

// inVersionRange admits a prerelease only where the range names one of the same release.
func inVersionRange(text string) (test, error) {
	bounds, err := version.NewConstraint(text)
	if err != nil {
		return nil, err
	}
	return func(left string) bool {
		v, err := version.NewVersion(left)
		return err == nil && bounds.Check(v)
	}, nil
}

// inSemverRange orders prereleases as SemVer 2.0 does, and has no ~> sign.
func inSemverRange(text string) (test, error) {
	type bound struct {
		holds   func(order int) bool
		version *version.Version
	}
	var bounds []bound
	for _, item := range members(text) {
		number := strings.TrimLeft(item, "<>!=")
		holds := relations[item[:len(item)-len(number)]]
		v, err := version.NewSemver(strings.TrimSpace(number))
		if holds == nil || err != nil {
			return nil, fmt.Errorf("malformed constraint: %s", item)
		}
		bounds = append(bounds, bound{holds, v})
	}
	return func(left string) bool {
		v, err := version.NewVersion(left)
		return err == nil && !slices.ContainsFunc(bounds, func(b bound) bool { return !b.holds(v.Compare(b.version)) })
	}, nil
}

func containsAll(list string) (test, error) {
	wanted := set(list)
	return func(left string) bool { return shared(left, wanted) == len(wanted) }, nil
}

func containsAny(list string) (test, error) {
	wanted := set(list)
	return func(left string) bool { return shared(left, wanted) > 0 }, nil
}

// shared counts the distinct members of list that are in the sorted set.
func shared(list string, wanted []string) int {
	n := 0
	for _, member := range set(list) {
		if _, found := slices.BinarySearch(wanted, member); found {
			n++
		}
	}
	return n
}

func set(list string) []string {
	items := members(list)
	slices.Sort(items)
	return slices.Compact(items)
}

// members splits a list at its commas.
func members(list string) []string {
	items := strings.Split(list, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}
