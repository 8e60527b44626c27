package compile

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// dockerBlock is the keys, not yet read, of a docker task's config block or of a block within it.
type dockerBlock struct {
	at   place
	path string // the blocks that lead to it, each followed by a space
	left map[string]any
}

func (at place) dockerBlock(path string, values map[string]any) dockerBlock {
	return dockerBlock{at, path, maps.Clone(values)}
}

func (c dockerBlock) keys() []string { return slices.Sorted(maps.Keys(c.left)) }

// take returns nil for a key that is absent or says nothing.
func (c dockerBlock) take(key string) any {
	value := c.left[key]
	delete(c.left, key)
	if v := reflect.ValueOf(value); value == "" || v.Kind() == reflect.Slice && v.Len() == 0 {
		return nil
	}
	return value
}

func (c dockerBlock) refuseRest() {
	for _, key := range c.keys() {
		if c.take(key) == nil {
			continue
		}
		if instead, known := dockerRefused[c.path+key]; known {
			c.at.refusef("config %s is not supported: %s", key, instead)
		} else {
			c.at.refusef("config %s%.64q is unknown to docker", c.path, key)
		}
	}
}

func (c dockerBlock) text(key string) string {
	if value := c.take(key); value != nil {
		return c.at.text(c.path+key, value)
	}
	return ""
}

func (c dockerBlock) required(key string) string {
	text := c.text(key)
	if text == "" {
		c.at.refusef("config %s%s is missing", c.path, key)
	}
	return text
}

func (c dockerBlock) texts(key string) []string {
	if value := c.take(key); value != nil {
		return c.at.texts(c.path+key, value)
	}
	return nil
}

func (c dockerBlock) flag(key string) bool {
	text := c.text(key)
	on, err := strconv.ParseBool(text)
	if text != "" && err != nil {
		c.at.refusef("config %s%s must be true or false, not %.64q", c.path, key, text)
	}
	return on
}

func (c dockerBlock) number(key string, most int64) int64 {
	text := c.text(key)
	n, err := strconv.ParseInt(text, 10, 64)
	if text != "" && (err != nil || n < 0 || n > most) {
		c.at.refusef("config %s%.64s must be a whole number between 0 and %d, not %.64q", c.path, key, most, text)
	}
	return n
}

// blocks yields each block of a name, then refuses the keys that were not read from
// it. One block may be a map; HCL gives a list of maps, and `key = [{}]` may nest one more.
func (c dockerBlock) blocks(key string) iter.Seq[dockerBlock] {
	return func(yield func(dockerBlock) bool) {
		for _, values := range c.flatten(key, c.take(key), 2) {
			block := c.at.dockerBlock(c.path+key+" ", values)
			if !yield(block) {
				return
			}
			block.refuseRest()
		}
	}
}

func (c dockerBlock) flatten(key string, value any, depth int) (all []map[string]any) {
	switch v := reflect.ValueOf(value); {
	case value == nil:
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		values := make(map[string]any, v.Len())
		for name, entry := range v.Seq2() {
			values[name.String()] = entry.Interface()
		}
		all = append(all, values)
	case v.Kind() == reflect.Slice && depth > 0:
		for _, item := range v.Seq2() {
			all = append(all, c.flatten(key, item.Interface(), depth-1)...)
		}
	default:
		c.at.refusef("config %s%s must be a block", c.path, key)
	}
	return all
}

// pairs merges the free-form blocks of a name.
func (c dockerBlock) pairs(key string) (merged map[string]string) {
	for b := range c.blocks(key) {
		for _, name := range b.keys() {
			if merged == nil {
				merged = map[string]string{}
			}
			merged[name] = b.text(name)
		}
	}
	return merged
}
