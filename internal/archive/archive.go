// Package archive is the file format of "operator snapshot save".
//
// An archive is a gzipped tar of three files, in this order: drover.json (Meta),
// state.bin (the state machine's bytes) and SHA256SUMS, which covers the other
// two in the form that sha256sum checks.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"drover/internal/refusal"
)

// format is the version that Write writes, and the newest that Read reads.
const format = 1

// maxState bounds the unpacked state, so that a small file cannot fill a disk.
const maxState = 16 << 30

const (
	metaFile  = "drover.json"
	stateFile = "state.bin"
	sumsFile  = "SHA256SUMS"

	maxSmallFile = 64 << 10
	maxIndex     = 1 << 62 // Raft counts on from a restored index, and must not overflow
)

// Meta describes the state in an archive.
type Meta struct {
	Format  int    // of the archive; Write sets it
	ID      string // Raft's name for the snapshot
	Index   uint64
	Term    uint64
	Version int   // of Raft's snapshots
	Size    int64 // of the state, in bytes
}

// Write writes an archive of state, which must hold exactly meta.Size bytes.
func Write(w io.Writer, meta Meta, state io.Reader) error {
	meta.Format = format
	described, err := json.Marshal(meta)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(w)
	files := tar.NewWriter(zipped)
	stateHash := sha256.New()
	if err := add(files, metaFile, int64(len(described)), bytes.NewReader(described)); err != nil {
		return err
	}
	if err := add(files, stateFile, meta.Size, io.TeeReader(state, stateHash)); err != nil {
		return err
	}
	sums := checksums(described, stateHash.Sum(nil))
	if err := add(files, sumsFile, int64(len(sums)), bytes.NewReader(sums)); err != nil {
		return err
	}
	return errors.Join(files.Close(), zipped.Close())
}

func add(files *tar.Writer, name string, size int64, content io.Reader) error {
	if err := files.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return err
	}
	_, err := io.Copy(files, content)
	return err
}

func checksums(meta, stateSum []byte) []byte {
	return fmt.Appendf(nil, "%x  %s\n%x  %s\n", sha256.Sum256(meta), metaFile, stateSum, stateFile)
}

// Read streams an archive's state through use, which need not read all of it. The
// checksums come last, so trust what use saw only if Read returns nil. A fault
// in the archive is a refusal, and is reported in place of use's own error.
func Read(r io.Reader, use func(meta Meta, state io.Reader) error) error {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return refusal.Invalid.Errorf("not a Drover snapshot: %w", err)
	}
	files := tar.NewReader(zipped)
	described, err := readSmall(files, metaFile)
	if err != nil {
		return refusal.Invalid.Errorf("not a Drover snapshot: %w", err)
	}
	var meta Meta
	if err := json.Unmarshal(described, &meta); err != nil {
		return damaged(err)
	}
	if meta.Format != format {
		return refusal.Invalid.Errorf("the snapshot has format %d, and this version of Drover reads format %d", meta.Format, format)
	}
	size, err := next(files, stateFile, maxState)
	if err != nil {
		return damaged(err)
	}
	if size != meta.Size || meta.Index > maxIndex {
		return damaged(fmt.Errorf("%s does not describe %s", metaFile, stateFile))
	}

	stateHash := sha256.New()
	useErr := use(meta, io.TeeReader(files, stateHash))
	if _, err := io.Copy(stateHash, files); err != nil {
		return damaged(err)
	}
	sums, err := readSmall(files, sumsFile)
	if err != nil {
		return damaged(err)
	}
	if !bytes.Equal(sums, checksums(described, stateHash.Sum(nil))) {
		return damaged(errors.New("its checksums do not match"))
	}
	// gzip checks its own trailer only once it is read to the end.
	if _, err := io.Copy(io.Discard, io.LimitReader(zipped, maxSmallFile)); err != nil {
		return damaged(err)
	}
	return useErr
}

func damaged(err error) error { return refusal.Invalid.Errorf("the snapshot is damaged: %w", err) }

// next moves to the next file, which must have this name, and returns its size.
func next(files *tar.Reader, name string, limit int64) (int64, error) {
	header, err := files.Next()
	switch {
	case err != nil:
		return 0, fmt.Errorf("looking for %s: %w", name, err)
	case header.Name != name:
		return 0, fmt.Errorf("it holds %.100q where %s belongs", header.Name, name)
	case header.Size > limit:
		return 0, fmt.Errorf("%s has %d bytes, past the limit of %d", name, header.Size, limit)
	}
	return header.Size, nil
}

func readSmall(files *tar.Reader, name string) ([]byte, error) {
	if _, err := next(files, name, maxSmallFile); err != nil {
		return nil, err
	}
	return io.ReadAll(files)
}
