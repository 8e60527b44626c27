// Package pack is the one msgpack dialect of the Raft log, snapshots, client
// state and the node protocol.
//
// A struct is a map keyed by Go field name, so a field may be added but never
// renamed or retyped. A struct tagged toarray is a list of its fields,
// which is smaller and faster, and may only grow at its end.
package pack

import (
	"io"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/tinylib/msgp/msgp"
)

var (
	handle = func() *codec.MsgpackHandle {
		h := &codec.MsgpackHandle{WriteExt: true}
		h.Raw = true // so that what is packed already may be part of a message
		return h
	}()
	exactHandle = func() *codec.MsgpackHandle {
		h := &codec.MsgpackHandle{WriteExt: true}
		h.ErrorIfNoField = true
		return h
	}()
)

// maxPooled is the largest buffer that is kept for another use.
const maxPooled = 1 << 20

// encoder has a buffer of its own, so that a result is allocated once and at its size.
type encoder struct {
	*codec.Encoder
	out []byte
}

// Codecs keep per-type lookups that are worth more than they cost to hold.
var (
	encoders      = sync.Pool{New: func() any { return &encoder{Encoder: codec.NewEncoderBytes(new([]byte), handle)} }}
	decoders      = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, handle) }}
	exactDecoders = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, exactHandle) }}
)

// Append appends the encoding of v to dst. It panics on a type that msgpack
// cannot hold, which no input can cause.
func Append[T any](dst []byte, v T) []byte {
	enc := encoders.Get().(*encoder)
	enc.ResetBytes(&enc.out)
	enc.MustEncode(v)
	if dst = append(dst, enc.out...); cap(enc.out) <= maxPooled {
		encoders.Put(enc)
	}
	return dst
}

// AppendGenerated is Append for the few types that every job passes through, without reflection.
// Their encoders are msgp's, and `make generate` renews them. The codec reads what they write.
//
// Append does not look for such an encoder, since a struct would inherit that of one that it embeds.
func AppendGenerated(dst []byte, v msgp.Marshaler) []byte {
	buf := buffers.Get().(*[]byte)
	defer release(buf)
	var err error
	if *buf, err = v.MarshalMsg((*buf)[:0]); err != nil {
		panic(err)
	}
	return append(dst, *buf...)
}

// Unmarshal decodes data into v, which keeps no reference to data. It passes over fields that v lacks.
func Unmarshal[T any](data []byte, v T) error { return decode(&decoders, data, v) }

// UnmarshalWithin is Unmarshal for what a peer has sent, bounded as a frame of that limit is.
func UnmarshalWithin[T any](data []byte, v T, limit int) error {
	if err := vet[T](data, limit); err != nil {
		return err
	}
	return Unmarshal(data, v)
}

// UnmarshalExact is Unmarshal, but a field that v lacks is an error. Replicated state
// is read so: a server that dropped what a newer one wrote would differ from it unnoticed.
func UnmarshalExact[T any](data []byte, v T) error { return decode(&exactDecoders, data, v) }

func decode[T any](pool *sync.Pool, data []byte, v T) error {
	if len(data) == 0 {
		return io.ErrUnexpectedEOF
	}
	dec := pool.Get().(*codec.Decoder)
	dec.ResetBytes(data)
	if err := dec.Decode(v); err != nil {
		return err
	}
	pool.Put(dec)
	return nil
}
