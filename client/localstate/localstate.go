// Package localstate is a client's database: its allocations and its dynamic meta.
//
// Allocations are written behind, so that no start or report waits for the disk.
// That is safe because a driver's own files say whether a task runs and how it
// ended; the database adds history, and what the servers last said.
package localstate

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"drover/internal/model"
	"drover/internal/pack"
)

// Format is the version of the database.
const Format = 1

// File is the database's name in the state folder.
const File = "state.db"

const (
	// linger gathers changes, and leaves the disk to a server in the same agent
	// while it commits the report of them.
	linger        = 20 * time.Millisecond
	retryInterval = 5 * time.Second
)

var (
	nodeBucket   = []byte("node")
	allocsBucket = []byte("allocs") // by ID
	formatKey    = []byte("format") // in decimal
	metaKey      = []byte("meta")

	errDamaged = errors.New("damaged")
)

// Contents is what the database held when it was opened.
type Contents struct {
	Allocs []Alloc
	// Meta was set through the API. A nil value hides a key of the configuration.
	Meta map[string]*string
}

// Store is the open database. It has the state folder to itself.
type Store struct {
	lock *os.File
	db   *bbolt.DB
	log  *slog.Logger

	flushing sync.Mutex
	mu       sync.Mutex
	dirty    map[model.ID][]byte // nil: deleted

	wake    chan struct{}
	closing chan struct{}
	writer  sync.WaitGroup
}

// Open locks dir and reads its database. One that is damaged is set aside, and
// an empty one takes its place.
func Open(dir string, log *slog.Logger) (*Store, Contents, error) {
	lock, err := lockDir(dir)
	if err != nil {
		return nil, Contents{}, err
	}
	path := filepath.Join(dir, File)
	db, contents, err := load(path)
	if errors.Is(err, errDamaged) {
		log.Warn("the client's state file is damaged; setting it aside to resync with the servers",
			"file", path, "kept_as", path+".damaged", "error", err)
		if err = os.Rename(path, path+".damaged"); err == nil {
			db, contents, err = load(path)
		}
	}
	if err != nil {
		return nil, Contents{}, errors.Join(fmt.Errorf("opening %s: %w", path, err), unlock(lock))
	}
	s := &Store{
		lock: lock, db: db, log: log,
		dirty: map[model.ID][]byte{},
		wake:  make(chan struct{}, 1), closing: make(chan struct{}),
	}
	s.writer.Go(s.writeBehind)
	return s, contents, nil
}

func lockDir(dir string) (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another agent is using %s: give each agent a data_dir of its own", dir)
		}
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return lock, nil
}

// unlock does not leave it to the close, since a child being forked shares the descriptor.
func unlock(lock *os.File) error {
	return errors.Join(syscall.Flock(int(lock.Fd()), syscall.LOCK_UN), lock.Close())
}

func load(path string) (db *bbolt.DB, contents Contents, err error) {
	// Any damage that checkPages lets by shows in bbolt as a fault or a panic.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if failure := recover(); failure != nil {
			db, err = nil, fmt.Errorf("%w: %v", errDamaged, failure)
		}
	}()
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, contents, fmt.Errorf("%w: it is empty", errDamaged)
	} else if err == nil {
		if err := checkPages(path); err != nil {
			return nil, contents, err
		}
	}
	if db, err = open(path, false); err != nil {
		return nil, contents, err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return read(tx, &contents) })
	if errors.Is(err, bolterrors.ErrIncompatibleValue) { // a bucket has become a value, or the reverse
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err != nil {
		db.Close()
		return nil, Contents{}, err
	}
	return db, contents, nil
}

func open(path string, readOnly bool) (*bbolt.DB, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly})
	if _, system := errors.AsType[syscall.Errno](err); err != nil && !system {
		err = fmt.Errorf("%w: %w", errDamaged, err)
	}
	return db, err
}

func read(tx *bbolt.Tx, contents *Contents) error {
	node, err := tx.CreateBucketIfNotExists(nodeBucket)
	if err != nil {
		return err
	}
	current := strconv.Itoa(Format)
	if format := node.Get(formatKey); format != nil && string(format) != current {
		if _, err := strconv.Atoi(string(format)); err != nil {
			return fmt.Errorf("%w: its format is not a number", errDamaged)
		}
		return fmt.Errorf("it has format %q and this release reads format %s: run the release that wrote it", format, current)
	}
	allocs, err := tx.CreateBucketIfNotExists(allocsBucket)
	if err != nil {
		return err
	}
	if meta := node.Get(metaKey); meta != nil {
		if err := pack.Unmarshal(meta, &contents.Meta); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	err = allocs.ForEach(func(id, value []byte) error {
		var alloc Alloc
		if err := pack.Unmarshal(value, &alloc); err != nil || alloc.Job == nil || len(alloc.Job.Groups) != 1 {
			return fmt.Errorf("%w: allocation %x cannot be read", errDamaged, id)
		}
		contents.Allocs = append(contents.Allocs, alloc)
		return nil
	})
	if node.Bucket(metaKey) != nil {
		return bolterrors.ErrIncompatibleValue
	}
	return cmp.Or(err, node.Put(formatKey, []byte(current)))
}

// Put stores an allocation as it is now. It does not wait for the disk.
func (s *Store) Put(alloc *Alloc) { s.queue(alloc.ID, pack.Append(nil, alloc)) }

// Delete forgets an allocation. It does not wait for the disk.
func (s *Store) Delete(id model.ID) { s.queue(id, nil) }

func (s *Store) queue(id model.ID, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirty[id] = value
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// SetMeta stores the dynamic meta, durably.
func (s *Store) SetMeta(meta map[string]*string) error {
	return s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(nodeBucket).Put(metaKey, pack.Append(nil, meta)) })
}

func (s *Store) writeBehind() {
	var retry <-chan time.Time
	for {
		select {
		case <-s.wake:
		case <-retry:
		case <-s.closing:
			return
		}
		select {
		case <-time.After(linger):
		case <-s.closing:
		}
		if err := s.Flush(); err != nil {
			s.log.Error("cannot save the client's state", "error", err)
			retry = time.After(retryInterval)
		}
	}
}

// Flush returns once every earlier Put and Delete is durable.
func (s *Store) Flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	batch := s.dirty
	s.dirty = map[model.ID][]byte{}
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	err := s.db.Update(func(tx *bbolt.Tx) (err error) {
		allocs := tx.Bucket(allocsBucket)
		for id, value := range batch {
			if value == nil {
				err = cmp.Or(err, allocs.Delete(id[:]))
			} else {
				err = cmp.Or(err, allocs.Put(id[:], value))
			}
		}
		return err
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.Copy(batch, s.dirty)
		s.dirty = batch
	}
	return err
}

// Close flushes, and frees the folder.
func (s *Store) Close() error {
	close(s.closing)
	s.writer.Wait()
	return errors.Join(s.Flush(), s.db.Close(), unlock(s.lock))
}
