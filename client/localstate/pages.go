package localstate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"go.etcd.io/bbolt"
)

// bbolt checks the two headers of its file and trusts all other pages. A wrong number in one
// makes it loop, recurse or allocate until the process dies, which no recover can catch,
// and its own Check is as trusting. So the pages are checked here before it reads any.

// The layout of version 2 of bbolt's files, which is in the host's byte order.
const (
	pageHeader   = 16 // its number (8 bytes), kind (2), count of items (2) and further pages (4)
	itemHeader   = 16 // in a branch: offset, key's size, page (8); in a leaf: flags, offset, key's size, value's size
	bucketHeader = 16 // its root page, or 0 if that follows in place; a sequence

	rootAt, freeListAt = pageHeader + 16, pageHeader + 32 // in a header of the file

	branchPage, leafPage, freeListPage = 0x01, 0x02, 0x10
	bucketItem                         = 0x01
	longList                           = 0xffff // as a count: the real one is the first item
)

var u16, u32, u64 = binary.NativeEndian.Uint16, binary.NativeEndian.Uint32, binary.NativeEndian.Uint64

// checkPages fails unless the file's pages form trees, and none is in two places.
func checkPages(path string) error {
	db, err := open(path, true) // which reads only the headers
	if err != nil {
		return err
	}
	defer db.Close()
	file, err := os.ReadFile(path)
	if errors.Is(err, syscall.EIO) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	} else if err != nil {
		return err
	}
	return db.View(func(tx *bbolt.Tx) error {
		if int64(len(file)) < tx.Size() {
			return fmt.Errorf("%w: it is cut short", errDamaged)
		}
		size := db.Info().PageSize
		p := pages{file: file, size: uint64(size), claimed: make([]bool, tx.Size()/int64(size))}
		header := file[tx.ID()%2*size:] // transactions take turns
		if !p.freeList(u64(header[freeListAt:])) {
			return fmt.Errorf("%w: its list of free pages is wrong", errDamaged)
		}
		if _, sound := p.tree(p.page(u64(header[rootAt:])), false); !sound {
			return fmt.Errorf("%w: its pages are not a tree", errDamaged)
		}
		return nil
	})
}

type pages struct {
	file    []byte
	size    uint64
	claimed []bool
}

// claim reports whether a page is in the file, is not one of its headers, and has had no other use.
func (p *pages) claim(id uint64) bool {
	if id < 2 || id >= uint64(len(p.claimed)) || p.claimed[id] {
		return false
	}
	p.claimed[id] = true
	return true
}

// page claims a page with those that it runs on into, and returns their bytes, or nil.
func (p *pages) page(id uint64) []byte {
	if !p.claim(id) || u64(p.file[id*p.size:]) != id {
		return nil
	}
	end := id + 1 + uint64(u32(p.file[id*p.size+12:]))
	for further := id + 1; further < end; further++ {
		if !p.claim(further) {
			return nil
		}
	}
	return p.file[id*p.size : end*p.size]
}

func (p *pages) freeList(id uint64) (sound bool) {
	page := p.page(id)
	if page == nil || u16(page[8:]) != freeListPage {
		return false
	}
	count, ids := uint64(u16(page[10:])), page[pageHeader:]
	if count == longList {
		count, ids = u64(ids), ids[8:]
	}
	for i := range count {
		if i >= uint64(len(ids)/8) || !p.claim(u64(ids[8*i:])) {
			return false
		}
	}
	return true
}

// span is the first and last keys of a tree.
type span struct{ first, last []byte }

// tree checks a page and all below it. A write finds a page's place in its
// branch by its first key, and would free it twice if the keys were out of order.
func (p *pages) tree(page []byte, inPlace bool) (keys span, sound bool) {
	if len(page) < pageHeader {
		return keys, false
	}
	kind, count := u16(page[8:]), int(u16(page[10:]))
	if pageHeader+count*itemHeader > len(page) || kind != leafPage && (kind != branchPage || inPlace || count == 0) {
		return keys, false
	}
	for i := range count {
		var of span
		if item := page[pageHeader+i*itemHeader:]; kind == branchPage {
			of, sound = p.branchItem(item)
		} else {
			of, sound = p.leafItem(item, inPlace)
		}
		if !sound || bytes.Compare(keys.last, of.first) >= 0 { // as is an empty key
			return keys, false
		}
		if keys.last = of.last; i == 0 {
			keys.first = of.first
		}
	}
	return keys, true
}

func (p *pages) branchItem(item []byte) (keys span, sound bool) {
	at := uint64(u32(item))
	end := at + uint64(u32(item[4:]))
	keys, sound = p.tree(p.page(u64(item[8:])), false)
	return keys, sound && end <= uint64(len(item)) && bytes.Equal(item[at:end], keys.first)
}

func (p *pages) leafItem(item []byte, inPlace bool) (keys span, sound bool) {
	at := uint64(u32(item[4:]))
	valueAt := at + uint64(u32(item[8:]))
	end := valueAt + uint64(u32(item[12:]))
	if end > uint64(len(item)) {
		return keys, false
	}
	switch value := item[valueAt:end]; {
	case u32(item)&bucketItem == 0:
		sound = true
	case inPlace || len(value) < bucketHeader: // a bucket that is kept in place holds no others
	case u64(value) == 0:
		_, sound = p.tree(value[bucketHeader:], true)
	default:
		_, sound = p.tree(p.page(u64(value)), false)
	}
	return span{item[at:valueAt], item[at:valueAt]}, sound
}
