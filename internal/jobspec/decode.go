package jobspec

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"
)

// decodeStruct fills a struct from a block, by its hcl tags or by those of its
// syntax.
func (p *parser) decodeStruct(b block, out reflect.Value) error {
	t := syntaxOf(out.Type())
	written := reflect.New(t)
	if err := p.decodeFields(b, written.Elem()); err != nil {
		return err
	}
	fillDefaults(written.Interface())
	if s, ok := reflect.TypeAssert[syntax](written); ok {
		if err := s.finish(); err != nil {
			return errorAt(b.DefRange, "Invalid "+b.Type+" block", "%v.", err)
		}
	}
	if t != out.Type() {
		out.Set(written.Elem().Field(0))
	} else {
		out.Set(written.Elem())
	}
	return nil
}

func (p *parser) decodeFields(b block, out reflect.Value) error {
	s := schemaOf(out.Type())
	content, diags := b.Body.Content(&s.body)
	if diags.HasErrors() {
		return diags
	}
	if s.label != nil {
		out.FieldByIndex(s.label).SetString(b.Labels[0])
	}
	seen := map[string]hcl.Range{}
	for _, attr := range inOrder(content.Attributes) {
		if err := p.decodeAttribute(attr, b.ctx, out.FieldByIndex(s.fields[attr.Name])); err != nil {
			return err
		}
		seen[attr.Name] = attr.NameRange
	}
	return p.decodeChildren(content.Blocks, b.ctx, out, seen)
}

// decodeChildren adds blocks to a struct's fields. seen has where each field
// was last set.
func (p *parser) decodeChildren(written hcl.Blocks, ctx *hcl.EvalContext, out reflect.Value, seen map[string]hcl.Range) error {
	s := schemaOf(out.Type())
	for _, b := range written {
		if b.Type != dynamicHeader.Type {
			continue
		}
		if _, ok := s.labels[b.Labels[0]]; !ok {
			return errorAt(b.LabelRanges[0], "Unsupported block type", "Blocks of type %q are not expected here.", b.Labels[0])
		}
	}
	blocks, err := p.expand(written, ctx)
	if err != nil {
		return err
	}
	for _, child := range blocks {
		if want := s.labels[child.Type]; len(child.Labels) != want {
			return errorAt(child.DefRange, "Wrong number of labels", "A %s block takes %d, and labels gives %d.", child.Type, want, len(child.Labels))
		}
		field := out.FieldByIndex(s.fields[child.Type])
		if first, again := seen[child.Type]; again && !repeats(field.Type()) {
			return duplicate(child.Type+" block", child.DefRange, first)
		}
		seen[child.Type] = child.DefRange
		if err := p.decodeBlock(child, field); err != nil {
			return err
		}
	}
	return nil
}

// repeats reports whether a field takes any number of blocks.
func repeats(t reflect.Type) bool {
	return t.Kind() == reflect.Slice || t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Pointer
}

// decodeBlock adds a block to a field.
func (p *parser) decodeBlock(b block, out reflect.Value) error {
	t := out.Type()
	switch {
	case t.Kind() == reflect.Struct:
		return p.decodeStruct(b, out)
	case t.Kind() == reflect.Pointer:
		out.Set(reflect.New(t.Elem()))
		return p.decodeBlock(b, out.Elem())
	case t.Kind() == reflect.Slice:
		out.Set(reflect.Append(out, reflect.Zero(t.Elem())))
		return p.decodeBlock(b, out.Index(out.Len()-1))
	case isTextMap(t):
		return p.decodeTextMap(b, out)
	case repeats(t):
		if out.IsNil() {
			out.Set(reflect.MakeMap(t))
		}
		element := reflect.New(t.Elem().Elem())
		out.SetMapIndex(reflect.ValueOf(b.Labels[0]), element)
		return p.decodeBlock(b, element.Elem())
	default:
		config, err := p.decodeConfig(b)
		out.Set(reflect.ValueOf(config))
		return err
	}
}

func (p *parser) decodeTextMap(b block, out reflect.Value) error {
	attrs, diags := b.Body.JustAttributes()
	if diags.HasErrors() {
		return diags
	}
	out.Set(reflect.MakeMap(out.Type()))
	for _, attr := range inOrder(attrs) {
		v, err := p.evalAttribute(attr, b.ctx)
		if err != nil {
			return err
		}
		if err := p.assignKey(attr.Name, v, out); err != nil {
			return unsuitable(attr, err)
		}
	}
	return nil
}

func (p *parser) decodeAttribute(attr *hcl.Attribute, ctx *hcl.EvalContext, out reflect.Value) error {
	v, err := p.evalAttribute(attr, ctx)
	if err != nil {
		return err
	}
	if err := p.assign(v, out); err != nil {
		return unsuitable(attr, err)
	}
	return nil
}

func unsuitable(attr *hcl.Attribute, err error) error {
	return errorAt(attr.Expr.Range(), fmt.Sprintf("Unsuitable value for %q", attr.Name), "%v.", err)
}

// assign stores a value in a field, converting between strings, numbers and
// bools. A null leaves the field unset.
func (p *parser) assign(v cty.Value, out reflect.Value) error {
	t := out.Type()
	switch {
	case v.IsNull():
		return nil
	case t == reflect.TypeFor[time.Duration]() && v.Type() != cty.Number:
		return assignDuration(v, out)
	case t.Kind() == reflect.Pointer:
		out.Set(reflect.New(t.Elem()))
		return p.assign(v, out.Elem())
	case t.Kind() == reflect.Slice:
		return p.assignList(v, out)
	case t.Kind() == reflect.Map:
		return p.assignMap(v, out)
	}
	ty, err := gocty.ImpliedType(out.Interface())
	if err != nil {
		return err
	}
	if v, err = p.convert(v, ty); err != nil {
		return err
	}
	if out.CanUint() && !v.AsBigFloat().IsInt() { // which gocty would round
		return errors.New("a whole number is required")
	}
	return gocty.FromCtyValue(v, out.Addr().Interface())
}

func assignDuration(v cty.Value, out reflect.Value) error {
	const want = `a duration such as "30s" or "1h30m" is required`
	if !isString(v) {
		return errors.New(want)
	}
	d, err := time.ParseDuration(v.AsString())
	if err != nil {
		return fmt.Errorf("%s, not %q", want, v.AsString())
	}
	out.SetInt(int64(d))
	return nil
}

func (p *parser) assignList(v cty.Value, out reflect.Value) error {
	if !iterable(v) || isMapping(v.Type()) {
		return fmt.Errorf("a list is required, but have %s", v.Type().FriendlyName())
	}
	out.Set(reflect.MakeSlice(out.Type(), v.LengthInt(), v.LengthInt()))
	for i, element := range v.AsValueSlice() {
		if element.IsNull() {
			return fmt.Errorf("element %d is null", i)
		}
		if err := p.assign(element, out.Index(i)); err != nil {
			return fmt.Errorf("element %d: %w", i, err)
		}
	}
	return nil
}

func (p *parser) assignMap(v cty.Value, out reflect.Value) error {
	if !isMapping(v.Type()) {
		return fmt.Errorf("a map is required, but have %s", v.Type().FriendlyName())
	}
	out.Set(reflect.MakeMap(out.Type()))
	for key, element := range v.Elements() {
		if err := p.assignKey(key.AsString(), element, out); err != nil {
			return fmt.Errorf("element %q: %w", key.AsString(), err)
		}
	}
	return nil
}

func (p *parser) assignKey(key string, v cty.Value, out reflect.Value) error {
	if v.IsNull() {
		return nil
	}
	element := reflect.New(out.Type().Elem()).Elem()
	if err := p.assign(v, element); err != nil {
		return err
	}
	out.SetMapIndex(reflect.ValueOf(key), element)
	return nil
}
