package template

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/hashicorp/go-envparse"

	"drover/internal/model"
	"drover/internal/templang"
)

// file is one template and what it last rendered. Only the manager's goroutine touches it.
type file struct {
	*model.Template
	program *templang.Program
	at      place
	wait    Wait

	rendered bool // the destination holds a render
	current  bool // that render is this manager's own
	digest   [sha256.Size]byte
	env      map[string]string

	used    map[*watch]uint64 // nil before the first execution
	missing map[string]string
	// What it uses first and last changed at these times since it was executed.
	first, last time.Time
}

func (m *Manager) load(spec *model.Template) (*file, error) {
	f := &file{Template: spec, wait: m.config.waitFor(spec)}
	var err error
	if f.at, err = m.task.resolve(m.task.Expand(spec.Destination)); err != nil {
		return nil, err
	}
	text := spec.Data
	if spec.Source != "" {
		if text, err = m.source(spec.Source); err != nil {
			return nil, fmt.Errorf("reading its source: %w", err)
		}
	}
	if f.program, err = templang.Parse(text, spec.LeftDelim, spec.RightDelim); err != nil {
		return nil, err
	}
	if m.task.Started {
		// What cannot be read or understood is rendered again.
		if data, err := f.at.read(maxValue); err == nil && f.parseEnv(data) == nil {
			f.rendered, f.digest = true, sha256.Sum256(data)
		}
	}
	return f, instrument(f.program)
}

func (m *Manager) source(path string) (string, error) {
	at, err := m.task.resolve(m.task.Expand(path))
	if err != nil {
		return "", err
	}
	return asText(at.read(templang.MaxBytes))
}

func (c *Config) waitFor(spec *model.Template) Wait {
	own := Wait{spec.WaitMin, spec.WaitMax}
	if own != (Wait{}) {
		own.Max = cmp.Or(own.Max, 4*own.Min)
		own.Min, own.Max = max(own.Min, c.WaitBounds.Min), max(own.Max, c.WaitBounds.Min)
		if most := c.WaitBounds.Max; most > 0 {
			own = Wait{min(own.Min, most), min(own.Max, most)}
		}
	}
	wait := cmp.Or(own, c.Wait, Wait{time.Second, 10 * time.Second})
	wait.Max = cmp.Or(wait.Max, 4*wait.Min)
	return wait
}

func (f *file) parseEnv(data []byte) error {
	if !f.Env {
		return nil
	}
	env, err := envparse.Parse(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	if err != nil {
		return fmt.Errorf("its output is not KEY=value lines: %w", err)
	}
	for name, value := range env {
		if strings.ContainsRune(value, 0) {
			return errors.New("the value of " + name + " holds a NUL")
		}
	}
	f.env = env
	return nil
}

// dueAt returns when the file should next be executed, or the zero time if it need not be.
func (f *file) dueAt(now time.Time) time.Time {
	switch {
	case f.Once && f.rendered:
		return time.Time{}
	case f.used == nil:
		return now
	case f.first.IsZero() || !f.current || len(f.missing) > 0:
		return f.first
	}
	if quiet, latest := f.last.Add(f.wait.Min), f.first.Add(f.wait.Max); latest.Before(quiet) {
		return latest
	}
	return f.last.Add(f.wait.Min)
}

// render executes the file's template, and reports whether that replaced an earlier render.
func (m *Manager) render(f *file) (changed bool, err error) {
	f.first = time.Time{}
	data, err := m.execute(f)
	if err != nil || len(f.missing) > 0 {
		return false, err
	}
	if f.Once {
		clear(f.used)
	}
	digest := sha256.Sum256(data)
	// A template that reads nothing stands as it was before the agent's restart, even if it holds a time.
	if f.current = true; f.rendered && (digest == f.digest || len(f.used) == 0) {
		return false, nil
	}
	if err := f.parseEnv(data); err != nil {
		return false, err
	}
	user := owner{m.task.UID, m.task.GID}
	named := owner{*cmp.Or(f.UID, &user.uid), *cmp.Or(f.GID, &user.gid)}
	if err := f.at.write(data, cmp.Or(f.Perms, fs.FileMode(0o644)), named, user); err != nil {
		return false, err
	}
	changed, f.rendered, f.digest = f.rendered || m.task.Started, true, digest
	return changed, nil
}
