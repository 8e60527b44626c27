package artifact

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"drover/drivers"
)

const sharedName = "alloc"

// destination is a place within the task's folder or the shared one, neither of which a task can swap.
type destination struct {
	base string // which of the two, within the allocation's folder
	dir  string // within base
	file string // within dir, in mode file
}

// destination takes a path as the task or the host sees it. Any other starts at the task's folder.
func (r Request) destination() (destination, error) {
	asked := cmp.Or(r.Expand(r.Spec.Destination), "local")
	path, onHost := strings.CutPrefix(asked, r.AllocDir+"/")
	switch {
	case onHost:
		path = filepath.Clean(path)
	case strings.HasPrefix(asked+"/", drivers.SharedPath+"/"):
		path = filepath.Clean(asked[1:])
	default:
		path = filepath.Join(r.Task, asked)
	}
	var d destination
	d.base, d.dir, _ = strings.Cut(path, "/")
	if d.base != r.Task && d.base != sharedName {
		return d, invalid("destination %q is outside the task's folder and the shared one", asked)
	}
	if r.Spec.Mode == "file" {
		if d.dir, d.file = filepath.Split(d.dir); d.file == "" {
			return d, invalid("destination %q is a folder, but the mode is file", asked)
		}
	}
	d.dir = filepath.Clean(d.dir)
	return d, nil
}

// open makes what is missing of the destination's folder.
func (d destination) open(allocDir string, owner *account) (*os.Root, error) {
	base, err := os.OpenRoot(filepath.Join(allocDir, d.base))
	if err != nil {
		return nil, err
	}
	defer base.Close()
	path := "."
	for name := range strings.SplitSeq(d.dir, "/") {
		path = filepath.Join(path, name)
		if err := makeDir(base, path, 0o755, owner); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return base.OpenRoot(d.dir)
}
