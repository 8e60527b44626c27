package compile

import (
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/pack"
)

// noEffect is the fields, with all below them, that may be set to no effect and in silence.
var noEffect = []string{
	// The caller chooses it.
	".Namespace",
	// Only a server sets these.
	".ParentID", ".Dispatched", ".DispatchIdempotencyToken", ".NomadTokenID", ".Status", ".StatusDescription",
	".Stable", ".Version", ".VersionTag", ".SubmitTime", ".CreateIndex", ".ModifyIndex", ".JobModifyIndex",
	".TaskGroups.Scaling.ID", ".TaskGroups.Scaling.Namespace", ".TaskGroups.Scaling.Target",
	".TaskGroups.Scaling.CreateIndex", ".TaskGroups.Scaling.ModifyIndex",
	// For an autoscaler to read.
	".TaskGroups.Scaling.Policy",
	// For people to read.
	".UI",
}

// field is the way to one field of a job, through the first item of each list.
type field struct {
	name  string
	index []int
}

// fieldsOf lists the fields that can be reached from a struct, down to its plain values.
func fieldsOf(t reflect.Type, at field, above []reflect.Type) []field {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 || slices.Contains(above, t) {
		return []field{at}
	}
	var all []field
	for f := range t.Fields() {
		inner := field{at.name + "." + f.Name, slices.Concat(at.index, f.Index)}
		if f.IsExported() && !slices.Contains(noEffect, inner.name) {
			all = append(all, fieldsOf(f.Type, inner, append(above, t))...)
		}
	}
	return all
}

// reach follows pointers and lists, and makes what is not there.
func reach(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return reach(v.Elem())
	case reflect.Slice:
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		return reach(v.Index(0))
	}
	return v
}

// in finds the field in job.
func (f field) in(job *api.Job) reflect.Value {
	v := reflect.ValueOf(job)
	for _, i := range f.index {
		v = reach(v).Field(i)
	}
	return v
}

// change gives v a value that is no field's default.
func change(v reflect.Value) {
	switch v = reach(v); {
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case v.Kind() == reflect.String:
		v.SetString("odd")
	case v.CanInt():
		v.SetInt(v.Int() + 7)
	case v.CanUint():
		v.SetUint(v.Uint() + 7)
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("odd"), reflect.Zero(v.Type().Elem()))
	}
}

// outcome is all that compiling a job leads to, apart from the text that is kept for reads.
type outcome struct {
	job                *model.Job
	warnings, problems []string
}

func outcomeOf(job *api.Job) outcome {
	out, warnings, err := Job(job, options)
	if out != nil {
		out.Source = nil
	}
	return outcome{out, warnings, Problems(err)}
}

// Each field, set by itself, must change the compiled job, a warning or a refusal,
// unless the block around it is refused, or warned of, whole.
func TestNoFieldIsIgnored(t *testing.T) {
	base := full
	base.task += `,"Resources":{"Networks":[{"ReservedPorts":[{"Label":"c","Value":81}],"DynamicPorts":[{"Label":"d"}]}]}`
	fields := fieldsOf(reflect.TypeFor[api.Job](), field{}, nil)
	if len(fields) < 400 {
		t.Fatalf("found only %d fields", len(fields))
	}
	hooked := edit{task: `"Lifecycle":{"Hook":"poststop"}`}
	for _, f := range fields {
		if !f.matters(t, base) && !f.matters(t, rich) && !f.matters(t, hooked) {
			t.Errorf("%s is accepted and ignored", f.name)
		}
	}
}

func (f field) matters(t *testing.T, base edit) bool {
	unset, set := decode(t, base.String()), decode(t, base.String())
	f.in(unset) // makes the blocks around the field
	value := f.in(set)
	if trueByDefault.MatchString(f.name) {
		reach(value).SetBool(true)
	}
	change(value)
	before, after := outcomeOf(unset), outcomeOf(set)
	if after.job != nil { // a leader keeps the job that it compiled, and its followers decode theirs
		var theirs *model.Job
		if err := pack.UnmarshalExact(pack.Append(nil, after.job), &theirs); err != nil || !cmp.Equal(after.job, theirs, cmpopts.EquateEmpty()) {
			t.Errorf("with %s, the job changes in the log: %v\n%s", f.name, err, cmp.Diff(after.job, theirs, cmpopts.EquateEmpty()))
		}
	}
	block := func(note string) bool { return wholeBlock.MatchString(note) }
	return slices.ContainsFunc(slices.Concat(before.problems, before.warnings), block) || !reflect.DeepEqual(before, after)
}

var (
	trueByDefault = regexp.MustCompile(`\.(Unlimited|Replace|Periodic.Enabled|Scaling.Enabled)$`)
	wholeBlock    = regexp.MustCompile(`[a-z] is not supported|(consul|weights|service identity|in a task) is ignored`)
)
