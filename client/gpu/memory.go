package gpu

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/moby/sys/atomicwriter"
)

const memoryVersion = 1

// memory carries the cards from one agent to the next. It holds for one boot, since
// a boot resets them and may renumber their device files.
type memory struct {
	path  string // "": nothing is kept
	boot  string
	saved []byte
}

type memoryFile struct {
	Version int
	Boot    string
	Cards   []card
}

func (m *memory) load() ([]card, error) {
	file, err := readStored[memoryFile](m.path, memoryVersion)
	if file == nil || file.Boot != m.boot {
		return nil, err
	}
	return file.Cards, nil
}

// readStored reads a JSON file that must have the given Version. It returns nil if there is none.
func readStored[T any](path string, version int) (*T, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var head struct{ Version int }
	var file T
	switch err = cmp.Or(err, json.Unmarshal(data, &head), json.Unmarshal(data, &file)); {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case head.Version != version:
		return nil, fmt.Errorf("%s has version %d, and this agent reads %d", path, head.Version, version)
	}
	return &file, nil
}

func (m *memory) save(cards []card) error {
	if m.path == "" || len(cards) == 0 {
		return nil
	}
	data, err := json.Marshal(memoryFile{memoryVersion, m.boot, cards})
	if err != nil || bytes.Equal(data, m.saved) {
		return err
	}
	if err := atomicwriter.WriteFile(m.path, data, 0o600); err != nil {
		return err
	}
	m.saved = data
	return nil
}
