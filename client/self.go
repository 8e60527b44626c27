package client

import (
	"maps"
	"reflect"
	"regexp"
	"sync"
	"sync/atomic"

	"drover/client/nodeapi"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire"
)

// maxDynamicMeta bounds the keys and values that the API has set, since every server stores them.
const maxDynamicMeta = 64 << 10

// metaKey is what ${meta.KEY} can name.
var metaKey = regexp.MustCompile(`^[\pL\pN_-]+(\.[\pL\pN_-]+)*$`)

// self is what the node knows of itself.
type self struct {
	connected atomic.Bool
	current   atomic.Pointer[model.NodeFacts] // read without a lock, so no task waits on a write of meta

	mu      sync.Mutex
	static  map[string]string
	dynamic map[string]*string // never changed, only replaced
}

func newSelf(info model.NodeInfo, static map[string]string, dynamic map[string]*string) *self {
	s := &self{static: map[string]string{}, dynamic: map[string]*string{}}
	maps.Copy(s.static, static)
	maps.Copy(s.dynamic, dynamic)
	info.Meta = s.merged()
	s.current.Store(&model.NodeFacts{NodeInfo: &info})
	return s
}

func (s *self) facts() model.NodeFacts { return *s.current.Load() }

func (s *self) place(id model.ID, welcome *wire.Welcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current.Store(&model.NodeFacts{ID: id, Pool: welcome.Pool, Region: welcome.Region, NodeInfo: s.facts().NodeInfo})
}

func (s *self) merged() map[string]string {
	meta := maps.Clone(s.static)
	for key, value := range s.dynamic {
		if value == nil {
			delete(meta, key)
		} else {
			meta[key] = *value
		}
	}
	return meta
}

func (s *self) meta() nodeapi.Meta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return nodeapi.Meta{Meta: s.facts().Meta, Dynamic: s.dynamic, Static: s.static}
}

// applyMeta saves the changes, and then announces the node as it is with them.
func (s *self) applyMeta(changes map[string]*string, save func(map[string]*string) error, announce func(*model.NodeInfo)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dynamic, err := s.withChanges(changes)
	if err != nil {
		return err
	}
	if err := save(dynamic); err != nil {
		return err
	}
	s.dynamic = dynamic
	announce(s.replace(func(info *model.NodeInfo) { info.Meta = s.merged() }))
	return nil
}

// revise announces the node as edit leaves it, if that is news. edit must replace maps, not change them.
func (s *self) revise(edit func(*model.NodeInfo), announce func(*model.NodeInfo)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.facts().NodeInfo
	if after := s.replace(edit); !reflect.DeepEqual(before, after) {
		announce(after)
	}
}

func (s *self) replace(edit func(*model.NodeInfo)) *model.NodeInfo {
	facts := s.facts()
	facts.NodeInfo = new(*facts.NodeInfo)
	edit(facts.NodeInfo)
	s.current.Store(&facts)
	return facts.NodeInfo
}

func (s *self) withChanges(changes map[string]*string) (map[string]*string, error) {
	if len(changes) == 0 {
		return nil, refusal.Invalid.Errorf("Meta must name at least one key")
	}
	dynamic := maps.Clone(s.dynamic)
	for key, value := range changes {
		_, configured := s.static[key]
		switch {
		case value == nil && !configured:
			delete(dynamic, key)
		case !configured && !metaKey.MatchString(key):
			return nil, refusal.Invalid.Errorf("meta key %.64q must be words of letters, digits, - and _, joined by dots", key)
		default:
			dynamic[key] = value
		}
	}
	size := 0
	for key, value := range dynamic {
		if size += len(key); value != nil {
			size += len(*value)
		}
	}
	if size > maxDynamicMeta {
		return nil, refusal.Invalid.Errorf("the node's dynamic meta would have %d bytes, and the limit is %d", size, maxDynamicMeta)
	}
	return dynamic, nil
}
