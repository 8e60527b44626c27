package consensus

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft-wal/fs"
)

func TestZerosGoOnlyBeyondTheLogAndWithinItsSegment(t *testing.T) {
	const size = 5*zeroAhead + 100
	dir, rng := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	files, path := zeroingFS{fs.New(), size}, filepath.Join(dir, "segment")
	file := must(files.Create(dir, "segment", 0)) // with no room reserved, its length shows what was written
	var want []byte
	for i := 0; len(want) < size; i++ {
		if i%25 == 24 {
			check(t, file.Close())
			file = must(files.OpenWriter(dir, "segment"))
		}
		large := i%40 == 39
		part := bytes.Repeat([]byte{byte(1 + i%255)}, 1+rng.IntN(8<<10))
		if large {
			part = bytes.Repeat(part[:1], zeroAhead+1)
		}
		must(file.WriteAt(part, int64(len(want))))
		check(t, file.Sync())
		want = append(want, part...)

		got := must(os.ReadFile(path))
		if !bytes.Equal(bytes.TrimRight(got, "\x00"), want) || len(got) > max(size, len(want)) {
			t.Fatalf("after write %d the file has %d bytes, which are not the %d written and then zeros", i, len(got), len(want))
		}
		if ahead := len(got) > len(want); ahead == large && len(want) < size {
			t.Fatalf("write %d, of %d bytes, has %d zeros beyond it", i, len(part), len(got)-len(want))
		}
	}
	check(t, file.Close())
	if file.Sync() == nil {
		t.Error("a sync that cannot have been made reports no error")
	}
}
