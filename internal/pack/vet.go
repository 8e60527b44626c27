package pack

import (
	"errors"
	"fmt"
	"io"
	"reflect"
)

// One byte can stand for an empty struct of a hundred, or open a level of recursion. So
// what a peer sends is measured before it is decoded: it may hold one value for each
// bytesPerValue of its limit, which no real message comes near.
const (
	bytesPerValue = 12
	minValues     = 256
	maxDepth      = 32
)

var (
	errTooDeep = fmt.Errorf("a message nests more than %d levels deep", maxDepth)
	// Nothing writes one, and the codec does not end it where the format does.
	errEmptyExtension = errors.New("a message holds an empty extension")
	errNoMap          = errors.New("a message holds something else in a map's place")
	errOddName        = errors.New("a message has a field whose name is not short text")
)

// vet checks the first value of data, which is to be decoded into a T, in one pass that allocates nothing.
func vet[T any](data []byte, limit int) error {
	v := vetter{rest: data, most: max(limit/bytesPerValue, minValues), values: 1}
	return v.value(shapeOf(reflect.TypeFor[T]()), 0)
}

type vetter struct {
	rest         []byte
	values, most int
}

func (v *vetter) value(want *shape, depth int) error {
	size, members, err := measure(v.rest)
	if err != nil {
		return err
	}
	kind := v.rest[0]
	keyed := kind&0xf0 == 0x80 || kind == 0xde || kind == 0xdf
	switch v.rest, v.values = v.rest[size:], v.values+members; {
	case want != nil && want.isMap && !keyed && kind != 0xc0: // which is nil
		return errNoMap
	case v.values > v.most:
		return fmt.Errorf("a message holds more than %d values", v.most)
	case members > 0 && depth == maxDepth:
		return errTooDeep
	}
	var before []byte
	for i := range members {
		from := v.rest
		inner, err := want.member(i, keyed, before)
		if err == nil {
			err = v.value(inner, depth+1)
		}
		if err != nil {
			return err
		}
		before = from[:len(from)-len(v.rest)]
	}
	return nil
}

// layout describes a msgpack type: a length of some bytes that counts bytes, or
// values of which each has members, and some fixed bytes.
type layout struct{ length, members, fixed uint8 }

// layouts holds the types from 0xc0 to 0xdf. The others carry their length in their own byte.
var layouts = [32]layout{
	0x04: {length: 1}, {length: 2}, {length: 4}, // bin
	{length: 1, fixed: 1}, {length: 2, fixed: 1}, {length: 4, fixed: 1}, // ext
	{fixed: 4}, {fixed: 8}, // float
	{fixed: 1}, {fixed: 2}, {fixed: 4}, {fixed: 8}, // uint
	{fixed: 1}, {fixed: 2}, {fixed: 4}, {fixed: 8}, // int
	{fixed: 2}, {fixed: 3}, {fixed: 5}, {fixed: 9}, {fixed: 17}, // fixext
	{length: 1}, {length: 2}, {length: 4}, // str
	{length: 2, members: 1}, {length: 4, members: 1}, // array
	{length: 2, members: 2}, {length: 4, members: 2}, // map
}

// measure returns the bytes that the first value takes without its members, and how many of those follow.
func measure(data []byte) (size, members int, err error) {
	if len(data) == 0 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	switch kind := data[0]; {
	case kind < 0x80 || kind >= 0xe0:
		return 1, 0, nil
	case kind < 0x90:
		return 1, 2 * int(kind&0x0f), nil
	case kind < 0xa0:
		return 1, int(kind & 0x0f), nil
	case kind < 0xc0:
		size = 1 + int(kind&0x1f)
	default:
		l, length := layouts[kind-0xc0], 0
		for _, b := range data[1:min(1+int(l.length), len(data))] {
			length = length<<8 | int(b)
		}
		if l.length > 0 && l.fixed > 0 && length == 0 {
			return 0, 0, errEmptyExtension
		}
		if size, members = 1+int(l.length+l.fixed), length*int(l.members); l.members == 0 {
			size += length
		}
	}
	if size+members > len(data) {
		return 0, 0, io.ErrUnexpectedEOF
	}
	return size, members, nil
}
