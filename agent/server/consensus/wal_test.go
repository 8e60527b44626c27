package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

// A full disk keeps the start of a write. Here that write is the seal, with which a server drops a conflicting suffix.
func TestLogSurvivesASealThatWasWrittenInPart(t *testing.T) {
	const entries, size = 10, 1 << 16
	for _, kept := range []int64{0, 6, indexItem * (entries - 1), indexItem * entries, size / 2} {
		t.Run(fmt.Sprint(kept, " bytes"), func(t *testing.T) {
			dir := t.TempDir()
			must := func(errs ...error) {
				t.Helper()
				if err := errors.Join(errs...); err != nil {
					t.Fatal(err)
				}
			}
			extend := func(from, to uint64) {
				t.Helper()
				log, err := openWAL(dir, size, hclog.NewNullLogger())
				must(err)
				defer log.Close()
				for i := uint64(1); i <= to; i++ {
					data, got := fmt.Append(nil, "entry ", i), raft.Log{}
					if i >= from {
						must(log.StoreLog(&raft.Log{Index: i, Data: data}))
					}
					if must(log.GetLog(i, &got)); !bytes.Equal(got.Data, data) {
						t.Fatalf("entry %d holds %q", i, got.Data)
					}
				}
			}
			extend(1, entries)

			info := types.SegmentInfo{BaseIndex: 1, MinIndex: 1, Codec: 1, SizeLimit: size}
			tail, err := segment.NewFiler(dir, fs.New()).RecoverTail(info)
			must(err)
			indexStart, err := tail.ForceSeal()
			path := filepath.Join(dir, segment.FileName(info))
			must(err, tail.Close(), os.Truncate(path, int64(indexStart)+kept), os.Truncate(path, size))

			extend(entries+1, entries+2)
			extend(entries+3, entries+4)
		})
	}
}

// A later, shorter write covers only the start of one that was made in part. What is left is a tenant's text, and could pass for frames.
func TestLogTakesNoEntryFromWhatAFailedWriteLeft(t *testing.T) {
	dir := t.TempDir()
	store := func(index uint64, data []byte) {
		t.Helper()
		log, err := openWAL(dir, 1<<16, hclog.NewNullLogger())
		check(t, err)
		defer log.Close()
		if last := must(log.LastIndex()); last != index-1 {
			t.Fatalf("the log ends at %d, want %d", last, index-1)
		}
		check(t, log.StoreLog(&raft.Log{Index: index, Data: data}))
	}
	path := filepath.Join(dir, segment.FileName(types.SegmentInfo{BaseIndex: 1}))
	store(1, nil)
	// Empty entries, each with its commit, at a frame's alignment.
	frames := bytes.Repeat([]byte{segment.FrameEntry, 0, 0, 0, 0, 0, 0, 0, segment.FrameCommit, 0, 0, 0, 0, 0, 0, 0}, 100)
	store(2, append([]byte("pad"), frames...))
	check(t, os.Truncate(path, int64(len(frames))))
	store(2, nil)
	store(3, nil)
}
