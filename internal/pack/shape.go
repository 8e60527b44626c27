package pack

import (
	"reflect"
	"sync"
)

// shape is where a type has maps. It is nil for one that has none.
//
// The codec takes most first bytes for a map's. Given a string in a map's
// place it would decode the string's contents, which vet has not counted.
type shape struct {
	isMap  bool
	each   *shape            // of a map's values, or a list's
	fields []*shape          // of a struct, in order
	named  map[string]*shape // and by name
}

var shapes sync.Map // by reflect.Type

func shapeOf(t reflect.Type) *shape {
	known, found := shapes.Load(t)
	if !found {
		known, _ = shapes.LoadOrStore(t, newShape(t))
	}
	return known.(*shape)
}

func newShape(t reflect.Type) *shape {
	switch t.Kind() {
	case reflect.Pointer:
		return shapeOf(t.Elem())
	case reflect.Map:
		return &shape{isMap: true, each: shapeOf(t.Elem())}
	case reflect.Slice, reflect.Array:
		if each := shapeOf(t.Elem()); each != nil {
			return &shape{each: each}
		}
	case reflect.Struct:
		s := &shape{named: map[string]*shape{}}
		for _, field := range reflect.VisibleFields(t) {
			if !field.IsExported() || field.Anonymous || field.Tag.Get("codec") == "-" {
				continue
			}
			inner := shapeOf(field.Type)
			if s.fields = append(s.fields, inner); inner != nil {
				s.named[field.Name] = inner
			}
		}
		if len(s.named) > 0 {
			return s
		}
	}
	return nil
}

// member returns the shape of value number i in a list or, if keyed, in a map. before is the value before it.
func (s *shape) member(i int, keyed bool, before []byte) (*shape, error) {
	switch isKey := keyed && i%2 == 0; {
	case s == nil, isKey && (s.isMap || s.named != nil):
		return nil, nil
	case s.named == nil:
		return s.each, nil
	case !keyed && i < len(s.fields):
		return s.fields[i], nil
	case !keyed:
		return nil, nil
	case before[0]&0xe0 == 0xa0: // fixstr
		return s.named[string(before[1:])], nil
	case before[0] == 0xd9: // str 8
		return s.named[string(before[2:])], nil
	}
	return nil, errOddName
}
