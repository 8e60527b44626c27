package jobspec

import (
	"reflect"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

// schema is what a struct's hcl tags say of its block. It follows gohcl, whose
// own decoder cannot fill the maps that the api package tags as blocks.
type schema struct {
	body   hcl.BodySchema
	fields map[string][]int // the field's index, by the name of its attribute or block
	labels map[string]int   // how many each type of nested block takes
	label  []int            // the index of the field for the label, if there is one
}

var schemas sync.Map // of reflect.Type to *schema

func schemaOf(t reflect.Type) *schema {
	if s, ok := schemas.Load(t); ok {
		return s.(*schema)
	}
	s := &schema{fields: map[string][]int{}, labels: map[string]int{}}
	s.body.Blocks = append(s.body.Blocks, dynamicHeader)
	// A field hides any of the same name in an embedded struct.
	for _, f := range reflect.VisibleFields(t) {
		tag, ok := f.Tag.Lookup("hcl")
		name, kind, _ := strings.Cut(tag, ",")
		switch {
		case !ok || name == "-":
			continue
		case kind == "label":
			s.label = f.Index
			continue
		case kind == "block":
			header := hcl.BlockHeaderSchema{Type: name, LabelNames: labelNames(f.Type)}
			s.body.Blocks, s.labels[name] = append(s.body.Blocks, header), len(header.LabelNames)
			if isTextMap(f.Type) { // may also be written as meta = { ... }
				s.body.Attributes = append(s.body.Attributes, hcl.AttributeSchema{Name: name})
			}
		default:
			required := kind != "optional" && f.Type.Kind() != reflect.Pointer
			s.body.Attributes = append(s.body.Attributes, hcl.AttributeSchema{Name: name, Required: required})
		}
		s.fields[name] = f.Index
	}
	schemas.Store(t, s)
	return s
}

// labelNames returns the labels taken by the blocks that fill a field of type t.
func labelNames(t reflect.Type) []string {
	if t = innermost(t); t.Kind() == reflect.Struct && schemaOf(syntaxOf(t)).label != nil {
		return []string{"name"}
	}
	return nil
}

func isTextMap(t reflect.Type) bool {
	return t.Kind() == reflect.Map && innermost(t).Kind() == reflect.String
}

func innermost(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t
}
