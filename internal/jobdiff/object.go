package jobdiff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"
)

// object is a struct, a config block or a list of strings, reduced to text.
type object struct {
	Fields  map[key]string
	Objects map[key]*object
}

// key names a part of an object. The members of a set share a name, and differ
// in their content: so a changed one shows as one added and one deleted.
type key struct{ name, content string }

// MarshalText lets an object be written as JSON, which then serves as its content.
func (k key) MarshalText() ([]byte, error) { return []byte(k.name + " " + k.content), nil }

// memberNames is what one member of a list of blocks is called, where not as the list is.
var memberNames = map[string]string{
	"Constraints":   "Constraint",
	"Affinities":    "Affinity",
	"Spreads":       "Spread",
	"Networks":      "Network",
	"ReservedPorts": "Static Port",
	"DynamicPorts":  "Dynamic Port",
	"Links":         "Link",
	"Services":      "Service",
	"Checks":        "Check",
	"Devices":       "Device",
	"Artifacts":     "Artifact",
	"Templates":     "Template",
	"Identities":    "Identity",
	"Actions":       "Action",
	"VolumeMounts":  "VolumeMount",
	"Volumes":       "Volume",
}

func newObject() *object { return &object{map[key]string{}, map[key]*object{}} }

// flatten reduces a struct, or a pointer to one. A nil pointer gives nil.
func flatten(v reflect.Value, omit []string) *object {
	if v = reflect.Indirect(v); !v.IsValid() {
		return nil
	}
	o := newObject()
	for field, value := range v.Fields() {
		if field.IsExported() && !slices.Contains(omit, field.Name) {
			o.add(field.Name, reflect.Indirect(value))
		}
	}
	return o
}

// add adds one field of a struct, unless it is nil or empty.
func (o *object) add(name string, v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid, kind == reflect.String && v.Len() == 0:
	case kind == reflect.Struct:
		o.Objects[key{name: name}] = flatten(v, nil)
	case kind != reflect.Map && kind != reflect.Slice:
		o.addField(name, v)
	case v.Len() == 0:
	case v.Type() == reflect.TypeFor[map[string]string]():
		o.addField(name, v)
	case v.Type() == reflect.TypeFor[map[string]any]():
		config := newObject()
		for k, value := range v.Seq2() {
			config.addField(k.String(), value)
		}
		o.Objects[key{name: name}] = config
	default:
		o.addSet(name, v)
	}
}

// addField adds a plain value, or those inside v under names such as args[0] and Env[HOME].
func (o *object) addField(name string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Invalid:
	case reflect.Interface:
		o.addField(name, v.Elem())
	case reflect.Map, reflect.Slice:
		for k, value := range v.Seq2() {
			o.addField(fmt.Sprintf("%s[%v]", name, k), value)
		}
	case reflect.Int64: // a duration too, which the CLI expects in nanoseconds
		o.Fields[key{name: name}] = strconv.FormatInt(v.Int(), 10)
	case reflect.Float64:
		o.Fields[key{name: name}] = strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		o.Fields[key{name: name}] = fmt.Sprint(v)
	}
}

// addSet adds a list of blocks or of plain values, whose order means nothing.
func (o *object) addSet(name string, list reflect.Value) {
	if member, ok := memberNames[name]; ok {
		name = member
	}
	values := newObject()
	for _, item := range list.Seq2() {
		switch item = reflect.Indirect(item); item.Kind() {
		case reflect.Invalid:
		case reflect.Struct:
			member := flatten(item, nil)
			content, _ := json.Marshal(member) // maps of strings always encode
			o.Objects[key{name, string(content)}] = member
		default:
			text := fmt.Sprint(item)
			values.Fields[key{name, text}] = text
			o.Objects[key{name: name}] = values
		}
	}
}

// compare diffs two objects, either of which may be nil. It lists all their
// fields, but of the objects inside them only those that changed.
func compare(name string, old, next *object) *api.ObjectDiff {
	diff := &api.ObjectDiff{Name: name, Type: presence(old != nil, next != nil)}
	if old == nil {
		old = &object{}
	}
	if next == nil {
		next = &object{}
	}
	for _, k := range keys(old.Fields, next.Fields) {
		was, inOld := old.Fields[k]
		is, inNext := next.Fields[k]
		field := &api.FieldDiff{Name: k.name, Type: presence(inOld, inNext), Old: was, New: is}
		if was != is {
			field.Type = including(field.Type, Edited)
		}
		diff.Fields = append(diff.Fields, field)
		diff.Type = including(diff.Type, field.Type)
	}
	for _, k := range keys(old.Objects, next.Objects) {
		if inner := compare(k.name, old.Objects[k], next.Objects[k]); inner.Type != None {
			diff.Objects = append(diff.Objects, inner)
			diff.Type = including(diff.Type, inner.Type)
		}
	}
	return diff
}

func presence(before, after bool) string {
	switch {
	case after && !before:
		return Added
	case before && !after:
		return Deleted
	}
	return None
}

// keys returns the keys of both maps, in order.
func keys[V any](a, b map[key]V) []key {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.SortFunc(all, func(x, y key) int {
		return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.content, y.content))
	})
	return slices.Compact(all)
}
