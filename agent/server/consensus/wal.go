package consensus

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
	"golang.org/x/sys/unix"
)

const segmentSize = 64 << 20

// Sizes in raft-wal's files, as its README gives them.
const (
	frameHeader = 8
	indexItem   = 4
)

func openWAL(dir string, segmentSize int, log hclog.Logger) (*wal.WAL, error) {
	meta := &rotatingMeta{}
	files := segment.NewFiler(dir, zeroingFS{fs.New(), int64(segmentSize)})
	opened, err := wal.Open(dir, wal.WithMetaStore(meta), wal.WithSegmentFiler(files), wal.WithSegmentSize(segmentSize), wal.WithLogger(log))
	if err != nil {
		meta.Close()
	}
	return opened, err
}

// rotatingMeta finishes a rotation that a crash cut short. raft-wal seals a full
// segment first and records that afterwards. Stopped in between, it would take the
// sealed segment for its tail and refuse every later entry.
type rotatingMeta struct{ metadb.BoltMetaDB }

func (m *rotatingMeta) Load(dir string) (types.PersistentState, error) {
	state, err := m.BoltMetaDB.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return state, err
	}
	tail := &state.Segments[len(state.Segments)-1]
	indexStart, last, err := settleSeal(dir, *tail)
	if err != nil || indexStart == 0 {
		return state, err
	}
	tail.SealTime, tail.IndexStart, tail.MaxIndex = time.Now(), indexStart, last
	state.Segments = append(state.Segments, types.SegmentInfo{
		ID: state.NextSegmentID, BaseIndex: tail.MaxIndex + 1, MinIndex: tail.MaxIndex + 1,
		Codec: tail.Codec, SizeLimit: tail.SizeLimit, CreateTime: tail.SealTime,
	})
	state.NextSegmentID++
	return state, m.CommitState(state)
}

// settleSeal returns where a whole index starts in the tail's file, or 0, and its last entry.
// It cuts off an index that was written in part, as at a full disk, which raft-wal
// takes for a seal too. Nothing that was written with that one has been acknowledged.
func settleSeal(dir string, tail types.SegmentInfo) (indexStart, last uint64, err error) {
	recovered, err := segment.NewFiler(dir, fs.New()).RecoverTail(tail)
	if errors.Is(err, os.ErrNotExist) {
		return 0, 0, nil // raft-wal creates it
	} else if err != nil {
		return 0, 0, err
	}
	defer recovered.Close()
	sealed, indexStart, err := recovered.Sealed()
	if err != nil {
		return 0, 0, err
	}
	file, err := os.OpenFile(filepath.Join(dir, segment.FileName(tail)), os.O_RDWR, 0)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	if !sealed {
		return 0, 0, clearBehindCommit(file, tail, recovered.(*segment.Writer))
	}
	whole, err := indexIsWhole(file, indexStart, tail, recovered.(*segment.Writer))
	if err != nil {
		return 0, 0, err
	} else if whole {
		return indexStart, recovered.LastIndex(), file.Sync()
	}
	if err := errors.Join(file.Truncate(int64(indexStart)-frameHeader), file.Sync()); err != nil {
		return 0, 0, err
	}
	return settleSeal(dir, tail) // what was cut may have been stale bytes behind a seal
}

// clearBehindCommit wipes what a write that was made in part has left. raft-wal only writes over
// the start of that, and at the next opening would read the rest, a tenant's text, as frames.
// It also syncs what a killed server wrote, which from now on counts as stored.
func clearBehindCommit(file *os.File, tail types.SegmentInfo, scanned *segment.Writer) error {
	var end int64
	if last := scanned.LastIndex(); last > 0 {
		offset, err := scanned.OffsetForFrame(last)
		if err != nil {
			return err
		}
		var header [frameHeader]byte
		if _, err := file.ReadAt(header[:], int64(offset)); err != nil {
			return err
		}
		padded := (int64(binary.LittleEndian.Uint32(header[4:])) + frameHeader - 1) / frameHeader * frameHeader
		end = int64(offset) + frameHeader + padded + frameHeader // the entry, and its commit
	}
	if err := file.Truncate(end); err != nil {
		return err
	}
	_ = unix.Fallocate(int(file.Fd()), 0, 0, int64(tail.SizeLimit)) // without its room reserved, the file grows
	return file.Sync()
}

// indexIsWhole reports whether a segment's index has each entry where a scan has found it.
func indexIsWhole(file *os.File, indexStart uint64, tail types.SegmentInfo, scanned *segment.Writer) (bool, error) {
	last := scanned.LastIndex()
	if last == 0 {
		return false, nil
	}
	index := make([]byte, indexItem*(last-tail.BaseIndex+1))
	if _, err := file.ReadAt(index, int64(indexStart)); errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for i := max(tail.MinIndex, tail.BaseIndex); i <= last; i++ {
		offset, err := scanned.OffsetForFrame(i)
		if err != nil || offset != binary.LittleEndian.Uint32(index[indexItem*(i-tail.BaseIndex):]) {
			return false, err
		}
	}
	return true, nil
}
