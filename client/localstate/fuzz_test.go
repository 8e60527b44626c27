package localstate

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover/internal/fuzztest"
)

// Whatever has become of its file, a client starts and can write, unless the file names another format.
func FuzzOpen(f *testing.F) {
	golden, err := os.ReadFile("testdata/format-1.db")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint(0), []byte{})
	for at := 4096; at < len(golden); at += 4096 {
		f.Add(uint(at+16), []byte{1, 2, 3, 4})
	}
	// A page starts with its number, and then its kind, its count of items and how many pages it runs on for.
	for page := byte(2); page < 8; page++ {
		at := uint(page) * 4096
		f.Add(at+12, []byte{0xff, 0xff, 0xff, 0x7f})                                                    // billions of pages
		f.Add(at+10, []byte{0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x10, 0, 0, 0})                         // billions of free pages
		f.Add(at+8, []byte{1, 0, 1, 0, 0, 0, 0, 0, 16, 0, 0, 0, 1, 0, 0, 0, page, 0, 0, 0, 0, 0, 0, 0}) // a branch that leads to itself
	}
	f.Fuzz(func(t *testing.T, at uint, damage []byte) {
		fuzztest.Within(t, 64)
		dir, file := t.TempDir(), append([]byte(nil), golden...)
		copy(file[at%uint(len(file)):], damage)
		if err := os.WriteFile(filepath.Join(dir, File), file, 0o600); err != nil {
			t.Fatal(err)
		}
		store, _, err := Open(dir, slog.New(slog.DiscardHandler))
		if err == nil {
			store.Put(&sample.Allocs[0])
			err = errors.Join(store.SetMeta(sample.Meta), store.Close())
		}
		if err != nil && !strings.Contains(err.Error(), "run the release that wrote it") {
			t.Error(err)
		}
	})
}
