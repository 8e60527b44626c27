package consensus

import (
	"errors"
	"os"

	"github.com/hashicorp/raft-wal/types"
	"golang.org/x/sys/unix"
)

// zeroAhead is how much of a segment is filled with zeros beyond a small write.
const zeroAhead = 256 << 10

var zeros [zeroAhead]byte

// zeroingFS opens the log's segments as zeroingFiles.
type zeroingFS struct {
	types.VFS
	segmentSize int64
}

func (z zeroingFS) Create(dir, name string, size uint64) (types.WritableFile, error) {
	return z.wrap(z.VFS.Create(dir, name, size))
}

func (z zeroingFS) OpenWriter(dir, name string) (types.WritableFile, error) {
	return z.wrap(z.VFS.OpenWriter(dir, name))
}

func (z zeroingFS) wrap(file types.WritableFile, err error) (types.WritableFile, error) {
	if err != nil {
		return nil, err
	}
	return &zeroingFile{osFile: file.(osFile), size: z.segmentSize}, nil
}

type osFile interface {
	types.WritableFile
	Fd() uintptr
}

// zeroingFile halves the time of a sync. The first write to a block that is only reserved changes the
// file's metadata, which takes a second trip to the disk. So blocks are written ahead, many at a time.
type zeroingFile struct {
	osFile
	size    int64
	written int64 // up to here, as far as is known
	synced  bool  // by raft-wal, which for a new file syncs the folder too
}

func (f *zeroingFile) WriteAt(p []byte, at int64) (int, error) {
	n, err := f.osFile.WriteAt(p, at)
	if end := at + int64(n); err == nil && end > f.written && end < f.size && n < zeroAhead/4 {
		more, _ := f.osFile.WriteAt(zeros[:min(zeroAhead, f.size-end)], end) // they only save time
		f.written = end + int64(more)
	}
	return n, err
}

func (f *zeroingFile) Sync() (err error) {
	if !f.synced {
		err = f.osFile.Sync()
		f.synced = err == nil
		return err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Fdatasync(int(f.Fd()))
	}
	return os.NewSyscallError("fdatasync", err)
}
