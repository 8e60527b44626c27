package consensus

import (
	"errors"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

const segmentSize = 64 << 20

func openWAL(dir string, segmentSize int, log hclog.Logger) (*wal.WAL, error) {
	meta := &rotatingMeta{}
	opened, err := wal.Open(dir, wal.WithMetaStore(meta), wal.WithSegmentSize(segmentSize), wal.WithLogger(log))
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
	file, err := segment.NewFiler(dir, fs.New()).RecoverTail(*tail)
	if errors.Is(err, os.ErrNotExist) {
		return state, nil // raft-wal creates it
	} else if err != nil {
		return state, err
	}
	defer file.Close()
	sealed, indexStart, err := file.Sealed()
	if err != nil || !sealed || file.LastIndex() == 0 {
		return state, err
	}
	tail.SealTime, tail.IndexStart, tail.MaxIndex = time.Now(), indexStart, file.LastIndex()
	state.Segments = append(state.Segments, types.SegmentInfo{
		ID: state.NextSegmentID, BaseIndex: tail.MaxIndex + 1, MinIndex: tail.MaxIndex + 1,
		Codec: tail.Codec, SizeLimit: tail.SizeLimit, CreateTime: tail.SealTime,
	})
	state.NextSegmentID++
	return state, m.CommitState(state)
}
