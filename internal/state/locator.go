package state

import (
	"iter"
	"sync"

	"github.com/tidwall/btree"

	"drover/internal/model"
)

// locator finds a row's key in members by its ID.
//
// IDs are random, so in a copy-on-write tree each new one copies a path of its own, which at a
// million allocations was a third of the cost of applying. So snapshots share the writer's
// tree for as long as it only grows: a key that is newer than a snapshot finds nothing in its
// rows. The first removal after a freeze leaves that tree to them, and goes on in a copy.
type locator struct {
	*sharedKeys
	frozen bool // a snapshot has these keys
}

type sharedKeys struct {
	mu    sync.RWMutex
	tree  ordered[memberKey]
	clone func() *sharedKeys
}

// keysPerLock bounds how long a reader holds up the writer.
const keysPerLock = 64

func newLocator() locator {
	byID := func(a, b memberKey) bool { return a.id.Less(b.id) }
	return locator{sharedKeys: shareKeys(btree.NewBTreeGOptions(byID, btree.Options{Degree: degree, NoLocks: true}))}
}

func shareKeys(tree *btree.BTreeG[memberKey]) *sharedKeys {
	return &sharedKeys{tree: tree, clone: func() *sharedKeys { return shareKeys(tree.Copy()) }}
}

func (l *locator) add(key memberKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tree.SetHint(key, nil)
}

func (l *locator) remove(key memberKey) {
	if theirs := l.sharedKeys; l.frozen {
		theirs.mu.Lock()
		*l = locator{sharedKeys: theirs.clone()}
		theirs.mu.Unlock()
	}
	l.tree.DeleteHint(key, nil)
}

func (l *locator) freeze() locator {
	l.frozen = true
	return *l
}

func (l *locator) find(id model.ID) (memberKey, bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.tree.GetHint(memberKey{id: id}, nil)
}

// from yields the keys from an ID on, with no lock held.
func (l *locator) from(id model.ID) iter.Seq[memberKey] {
	return func(yield func(memberKey) bool) {
		keys := append(make([]memberKey, 0, keysPerLock+1), memberKey{id: id})
		for more := true; more; {
			first := keys[len(keys)-1]
			keys = keys[:0]
			l.mu.RLock()
			l.tree.Ascend(first, func(key memberKey) bool {
				keys = append(keys, key)
				return len(keys) <= keysPerLock
			})
			l.mu.RUnlock()
			more = len(keys) > keysPerLock // then the last begins the next round
			for _, key := range keys[:min(len(keys), keysPerLock)] {
				if !yield(key) {
					return
				}
			}
		}
	}
}
