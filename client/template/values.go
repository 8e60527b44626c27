package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

type number struct {
	whole   int64
	float   float64
	isFloat bool
}

func numberOf(v reflect.Value) (number, error) {
	switch {
	case v.CanInt():
		return number{whole: v.Int(), float: float64(v.Int())}, nil
	case v.CanUint():
		return number{whole: int64(v.Uint()), float: float64(v.Uint())}, nil
	case v.CanFloat():
		return number{whole: int64(v.Float()), float: v.Float(), isFloat: true}, nil
	case v.Kind() == reflect.String:
		if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
			return number{whole: n, float: float64(n)}, nil
		}
	}
	return number{}, fmt.Errorf("want a number, not this %s: parseInt and parseFloat read text", v.Kind())
}

// arithmetic returns a function of (b, a), so that 5 | subtract 2 is 3.
func arithmetic(whole func(a, b int64) int64, float func(a, b float64) float64) func(b, a any) (any, error) {
	return func(second, first any) (any, error) {
		a, errA := numberOf(reflect.ValueOf(first))
		b, errB := numberOf(reflect.ValueOf(second))
		switch err := cmp.Or(errA, errB); {
		case err != nil:
			return nil, err
		case !a.isFloat && !b.isFloat:
			return whole(a.whole, b.whole), nil
		case float == nil:
			return nil, errors.New("want whole numbers")
		}
		return float(a.float, b.float), nil
	}
}

// loop returns the numbers from start, or 0, up to but not including stop.
func loop(bounds ...any) (all []int64, err error) {
	if len(bounds) == 1 {
		bounds = []any{0, bounds[0]}
	}
	if len(bounds) != 2 {
		return nil, errors.New("want a stop, or a start and a stop")
	}
	start, errStart := numberOf(reflect.ValueOf(bounds[0]))
	stop, errStop := numberOf(reflect.ValueOf(bounds[1]))
	if err := cmp.Or(errStart, errStop); err != nil || start.isFloat || stop.isFloat {
		return nil, cmp.Or(err, errors.New("want whole numbers"))
	}
	for i := start.whole; i < stop.whole; i++ {
		all = append(all, i)
	}
	return all, nil
}

// holds reports whether a list has an item, or a text has a part.
func holds(list, item any) bool {
	l, wanted := reflect.ValueOf(list), reflect.ValueOf(item)
	if l.Kind() == reflect.String {
		return wanted.Kind() == reflect.String && strings.Contains(l.String(), wanted.String())
	}
	return slices.ContainsFunc(elements(list), func(element any) bool {
		if v := reflect.ValueOf(element); v.CanInt() && wanted.CanInt() {
			return v.Int() == wanted.Int()
		}
		return reflect.DeepEqual(element, item)
	})
}

// anyOf reports whether some item is in the list, or with held false, is not.
func anyOf(items, list any, held bool) bool {
	return slices.ContainsFunc(elements(items), func(item any) bool { return holds(list, item) == held })
}

func elements(list any) (all []any) {
	if l := reflect.ValueOf(list); l.Kind() == reflect.Slice {
		for i := range l.Len() {
			all = append(all, l.Index(i).Interface())
		}
	}
	return all
}

type object = map[string]any

// explodeMap turns keys such as a/b into nested maps.
func explodeMap(flat object) (object, error) {
	root := object{}
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		parts, at := strings.Split(key, "/"), root
		for _, part := range parts[:len(parts)-1] {
			if at[part] == nil {
				at[part] = object{}
			}
			inner, ok := at[part].(object)
			if !ok {
				return nil, fmt.Errorf("%q is both a value and a folder", part)
			}
			at = inner
		}
		at[parts[len(parts)-1]] = clone(flat[key])
	}
	return root, nil
}

// clone copies nested maps, and shares all else.
func clone(value any) any {
	from, ok := value.(object)
	if !ok {
		return value
	}
	to := make(object, len(from))
	for key, inner := range from {
		to[key] = clone(inner)
	}
	return to
}

// merger returns a function that merges maps into the first. It works from copies,
// which the merge itself cannot change.
func merger(override bool) func(object, ...object) object {
	return func(into object, sources ...object) object {
		copies := make([]object, len(sources))
		for i, source := range sources {
			copies[i] = clone(source).(object)
		}
		for _, source := range copies {
			merge(into, source, override)
		}
		return into
	}
}

func merge(into, from object, override bool) {
	for key, value := range from {
		old, oldIsMap := into[key].(object)
		if inner, isMap := value.(object); isMap && oldIsMap {
			merge(old, inner, override)
		} else if override || into[key] == nil || into[key] == "" {
			into[key] = value
		}
	}
}
