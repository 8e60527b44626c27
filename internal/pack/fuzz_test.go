package pack

import (
	"bytes"
	"testing"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// vet must find the end of a value just where the codec does, or it would vouch for other bytes than are decoded.
func FuzzVet(f *testing.F) {
	f.Add(Append(nil, map[string]any{"a": []any{1, -200, 1 << 40, 0.5, float32(1), nil, true, "text", make([]byte, 300)}}))
	f.Add([]byte{0x93, 0xd4, 1, 2, 0xc7, 1, 1, 0, 0xdc, 0, 1, 0xde, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		var value codec.Raw
		if vet[codec.Raw](data, MaxFrame) != nil || Unmarshal(data, &value) != nil || len(value) == 0 {
			return
		}
		if !bytes.HasPrefix(data, value) || vet[codec.Raw](value, MaxFrame) != nil || vet[codec.Raw](value[:len(value)-1], MaxFrame) == nil {
			t.Errorf("the codec reads %x of %x, and vet does not", []byte(value), data)
		}
	})
}
