package pack

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"
)

// MaxFrame bounds one frame, so that a peer or a damaged file cannot ask for
// unbounded memory.
const MaxFrame = 64 << 20

const headerSize = 4

// Buffers are shared because a server has thousands of mostly idle streams.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// WriteFrame writes v behind its length, in one call to w.
func WriteFrame[T any](w io.Writer, v T) error {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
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
// only between frames.
func ReadFrame[T any](r io.Reader, v T, limit int) error {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size > limit {
		return fmt.Errorf("a frame of %d bytes passes the limit of %d", size, limit)
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = append((*buf)[:0], make([]byte, size)...)
	if _, err := io.ReadFull(r, *buf); err != nil {
		if err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return err
	}
	return Unmarshal(*buf, v)
}
