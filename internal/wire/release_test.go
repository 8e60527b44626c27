package wire

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	earlier "github.com/hashicorp/go-msgpack/v2/codec"

	"drover/internal/model"
	"drover/internal/pack"
)

// fill sets every exported field below v, each to a value of its own.
func fill(v reflect.Value, next func() int64) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString(fmt.Sprint("é", next()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, next)
		fill(value, next)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field, next)
			}
		}
	default:
		v.Set(reflect.ValueOf(next()).Convert(v.Type()))
	}
}

func readsBothWays[T any](t *testing.T) {
	t.Helper()
	handle, everything := &earlier.MsgpackHandle{WriteExt: true}, cmp.Exporter(func(reflect.Type) bool { return true })
	var full, blank T
	n := int64(1)
	fill(reflect.ValueOf(&full).Elem(), func() int64 { // of every width and sign
		n *= -3
		return n
	})
	for _, sent := range []*T{&full, &blank} {
		var theirs []byte
		var there, here T
		earlier.NewEncoderBytes(&theirs, handle).MustEncode(sent)
		earlier.NewDecoderBytes(pack.Append(nil, sent), handle).MustDecode(&there)
		if err := pack.Unmarshal(theirs, &here); err != nil {
			t.Fatalf("%T: %v", sent, err)
		}
		if diff := cmp.Diff([]T{*sent, *sent}, []T{there, here}, everything); diff != "" {
			t.Errorf("%T, as read there and here (-sent +read):\n%s", sent, diff)
		}
	}
}

// A cluster is upgraded one agent at a time, and earlier releases encode with HashiCorp's fork of the codec.
func TestEarlierReleasesAreUnderstood(t *testing.T) {
	readsBothWays[JoinRequest](t)
	readsBothWays[JoinResponse](t)
	readsBothWays[SignRequest](t)
	readsBothWays[SignResponse](t)
	readsBothWays[DiskRequest](t)
	readsBothWays[Hello](t)
	readsBothWays[NodeMessage](t)
	readsBothWays[ServerMessage](t)
	readsBothWays[[]model.TaskState](t)
}
