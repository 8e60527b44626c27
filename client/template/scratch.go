package template

import (
	"fmt"
	"maps"
	"slices"
)

// scratch is a template's notepad. It is a function so that printing it shows nothing that it holds.
type scratch func() object

func newScratch() scratch {
	values := object{}
	return func() object { return values }
}

func (s scratch) Key(key string) bool { _, found := s()[key]; return found }

func (s scratch) Get(key string) any { return s()[key] }

func (s scratch) Set(key string, value any) string { s()[key] = value; return "" }

func (s scratch) SetX(key string, value any) string {
	if s.Key(key) {
		return ""
	}
	return s.Set(key, value)
}

func (s scratch) inner(key string) scratch {
	s.SetX(key, object{})
	values, ok := s.Get(key).(object)
	if !ok {
		panic(fmt.Errorf("%q is not a map", key)) // which text/template makes an error
	}
	return func() object { return values }
}

func (s scratch) MapSet(key, name string, value any) string { return s.inner(key).Set(name, value) }

func (s scratch) MapSetX(key, name string, value any) string { return s.inner(key).SetX(name, value) }

func (s scratch) MapValues(key string) (all []any) {
	values := s.inner(key)()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, values[name])
	}
	return all
}
