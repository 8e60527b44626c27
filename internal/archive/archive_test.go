package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"drover/internal/refusal"
)

const sampleState = "the state"

var sampleMeta = Meta{Format: 1, ID: "3-42-1700000000000", Index: 42, Term: 3, Version: 1, Size: int64(len(sampleState))}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// golden was written by format 1. Never regenerate it.
func golden() []byte { return must(os.ReadFile("testdata/format1.snap")) }

func unzip(data []byte) string {
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data))))))
}

func zip(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, text))
	w.Close()
	return out.Bytes()
}

func TestReadsFormat1(t *testing.T) {
	var meta Meta
	var state []byte
	err := Read(bytes.NewReader(golden()), func(m Meta, r io.Reader) error {
		meta, state = m, must(io.ReadAll(r))
		return nil
	})
	if err != nil || meta != sampleMeta || string(state) != sampleState {
		t.Errorf("got %+v, %q, %v", meta, state, err)
	}
}

func TestWritesFormat1(t *testing.T) {
	var out bytes.Buffer
	if err := Write(&out, sampleMeta, strings.NewReader(sampleState)); err != nil || unzip(out.Bytes()) != unzip(golden()) {
		t.Errorf("the archive differs from the golden one (%v)", err)
	}
	for _, state := range []string{"short", sampleState + " and more"} {
		if Write(io.Discard, sampleMeta, strings.NewReader(state)) == nil {
			t.Errorf("wrote %q as %d bytes", state, sampleMeta.Size)
		}
	}
}

func TestRefusals(t *testing.T) {
	whole := golden()
	edited := func(from, to string) []byte { return zip(strings.Replace(unzip(whole), from, to, 1)) }
	var foreign strings.Builder
	if err := add(tar.NewWriter(&foreign), "meta.json", 2, strings.NewReader("{}")); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"empty":         {nil, "not a Drover snapshot"},
		"text":          {[]byte("some other file"), "not a Drover snapshot"},
		"other archive": {zip(foreign.String()), "not a Drover snapshot"},
		"newer format":  {edited(`"Format":1`, `"Format":2`), "has format 2"},
		"edited state":  {edited(sampleState, "THE STATE"), "checksums"},
		"edited index":  {edited(`"Index":42`, `"Index":43`), "checksums"},
		"edited size":   {edited(`"Size":9`, `"Size":8`), "does not describe"},
	} {
		err := Read(bytes.NewReader(test.data), func(Meta, io.Reader) error { return errors.New("hidden by the refusal") })
		if refusal.KindOf(err) != refusal.Invalid || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
	for n := range whole {
		if Read(bytes.NewReader(whole[:n]), func(Meta, io.Reader) error { return nil }) == nil {
			t.Errorf("read an archive cut to %d of %d bytes", n, len(whole))
		}
	}
}

func TestReadReturnsTheCallersError(t *testing.T) {
	if err := Read(bytes.NewReader(golden()), func(Meta, io.Reader) error { return io.ErrNoProgress }); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("got %v", err)
	}
}
