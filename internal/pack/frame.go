package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxFrame bounds one frame. It is high because a node's whole assignment is one;
// whoever reads from a peer that it does not trust sets a limit of its own.
const MaxFrame = 1<<31 - 1

const headerSize = 4

// Buffers are shared because a server has thousands of mostly idle streams.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func release(buf *[]byte) {
	if cap(*buf) <= maxPooled {
		buffers.Put(buf)
	}
}

// WriteFrame writes v behind its length, in one call to w.
func WriteFrame[T any](w io.Writer, v T) error {
	buf := buffers.Get().(*[]byte)
	defer release(buf)
	*buf = Append(append((*buf)[:0], make([]byte, headerSize)...), v)
	size := len(*buf) - headerSize
	if size > MaxFrame {
		return fmt.Errorf("a frame of %d bytes passes the limit of %d", size, MaxFrame)
	}
	binary.BigEndian.PutUint32(*buf, uint32(size))
	_, err := w.Write(*buf)
	return err
}

// ReadFrame reads one frame of at most limit bytes into v. It returns io.EOF
// only between frames. Below MaxFrame, the limit also bounds what decoding allocates.
func ReadFrame[T any](r io.Reader, v T, limit int) error { return readFrame(&decoders, r, v, limit) }

// ReadExactFrame is ReadFrame, decoding as UnmarshalExact does.
func ReadExactFrame[T any](r io.Reader, v T) error { return readFrame(&exactDecoders, r, v, MaxFrame) }

func readFrame[T any](pool *sync.Pool, r io.Reader, v T, limit int) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > int64(limit) {
		return fmt.Errorf("a frame of %d bytes passes the limit of %d", size, limit)
	}
	buf := buffers.Get().(*[]byte)
	defer release(buf)
	// The buffer grows with what arrives, so a false length costs nothing.
	body := bytes.NewBuffer((*buf)[:0])
	_, err := io.CopyN(body, r, size)
	if *buf = body.Bytes(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	if limit < MaxFrame {
		if err := vet[T](*buf, limit); err != nil {
			return err
		}
	}
	return decode(pool, *buf, v)
}
