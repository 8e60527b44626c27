package artifact

import (
	"archive/tar"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/dustin/go-humanize"
)

const maxPath = 4096

// Limits says what an archive may hold. A size or count that is not positive is no limit.
type Limits struct {
	Bytes int64
	Files int // folders and links count
	// KeepOwners gives each file the owner that the archive names, which takes root.
	KeepOwners bool
	// OutwardLinks allows symbolic links that lead out of the folder. None is ever followed.
	OutwardLinks bool

	owner *account
}

// Untar unpacks a tar stream that may be hostile into a folder that a task may
// be changing. It replaces files, leaves the folders that are there as they are,
// and drops setuid and setgid bits. An entry that escapes, is a device or passes
// a limit is ErrInvalid, and those before it stay.
func Untar(stream io.Reader, into *os.Root, limits Limits) error {
	u := unpacker{Limits: limits, root: into, dirs: map[string]bool{".": true}}
	return tarEntries(stream)(u.add)
}

type unpacker struct {
	Limits
	root  *os.Root
	dirs  map[string]bool // known to be folders, and not links to any
	bytes int64
	files int
}

func (u *unpacker) add(h *tar.Header, content io.Reader) error {
	name := path.Clean(h.Name)
	if !filepath.IsLocal(name) {
		return invalid("entry %q is outside the destination", h.Name)
	}
	owner := u.owner
	if u.KeepOwners {
		owner = &account{h.Uid, h.Gid}
	}
	if h.Typeflag == tar.TypeDir {
		return u.dir(name, h.FileInfo().Mode()&(fs.ModePerm|fs.ModeSticky)|0o700, owner)
	}
	if err := u.count(h.Size); err != nil {
		return err
	}
	if err := u.dir(path.Dir(name), 0o755, owner); err != nil {
		return err
	}
	// Removing the old file keeps us from writing through a link of either kind.
	if old, err := u.root.Lstat(name); err == nil && old.IsDir() {
		return invalid("entry %q would replace a folder", h.Name)
	} else if err == nil {
		_ = u.root.Remove(name) // if it stays, making the new one fails
	}
	switch h.Typeflag {
	case tar.TypeReg:
		return u.file(name, h, content, owner)
	case tar.TypeSymlink:
		return u.symlink(name, h.Linkname, owner)
	case tar.TypeLink:
		if old, err := u.root.Lstat(h.Linkname); err != nil || !old.Mode().IsRegular() {
			return invalid("entry %q is a hard link to %q, which is no file in the destination", name, h.Linkname)
		}
		return u.root.Link(h.Linkname, name)
	}
	return invalid("entry %q is a device or a pipe", h.Name)
}

func (u *unpacker) count(size int64) error {
	if u.files++; u.Files > 0 && u.files > u.Files {
		return invalid("it holds more than the limit of %d files", u.Files)
	}
	if u.Bytes > 0 && size > u.Bytes-u.bytes {
		return tooLarge(u.Bytes)
	}
	u.bytes += max(size, 0)
	return nil
}

func tooLarge(limit int64) error {
	return invalid("it is larger than the limit of %s", humanize.Bytes(uint64(limit)))
}

// dir sees to it that name and its parents are real folders.
func (u *unpacker) dir(name string, mode fs.FileMode, owner *account) error {
	if u.dirs[name] {
		return nil
	} else if len(name) > maxPath {
		return invalid("an entry's path is longer than %d bytes", maxPath)
	}
	if err := u.dir(path.Dir(name), 0o755, owner); err != nil {
		return err
	}
	if err := u.count(0); err != nil {
		return err
	}
	if err := makeDir(u.root, name, mode, owner); errors.Is(err, fs.ErrExist) {
		if old, err := u.root.Lstat(name); err != nil || !old.IsDir() {
			return invalid("%q must be a folder, but is a file or a link", name)
		}
	} else if err != nil {
		return err
	}
	u.dirs[name] = true
	return nil
}

func makeDir(root *os.Root, name string, mode fs.FileMode, owner *account) error {
	if err := root.Mkdir(name, 0o700); err != nil {
		return err
	}
	// The last dot makes this fail if a task has swapped in a pipe, and not wait.
	dir, err := root.Open(name + "/.")
	if err != nil {
		return err
	}
	defer dir.Close()
	return settle(dir, mode, owner)
}

// settle sets a new file's mode, whatever the umask, and its owner.
func settle(file *os.File, mode fs.FileMode, owner *account) error {
	if owner != nil {
		if err := file.Chown(owner.UID, owner.GID); err != nil {
			return err
		}
	}
	return file.Chmod(mode)
}

func (u *unpacker) file(name string, h *tar.Header, content io.Reader, owner *account) error {
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = cmp.Or(err, settle(file, fs.FileMode(h.Mode).Perm(), owner), file.Close()); err != nil {
		_ = u.root.Remove(name)
		return err
	}
	return u.root.Chtimes(name, h.ModTime, h.ModTime)
}

// A clean target climbs first, through real folders, and then only descends. So
// no chain of links that each pass this check leads outside.
func (u *unpacker) symlink(name, target string, owner *account) error {
	if !u.OutwardLinks {
		if target = path.Clean(target); path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
			return invalid("entry %q is a link to %q, outside the destination", name, target)
		}
	}
	if err := u.root.Symlink(target, name); err != nil || owner == nil {
		return err
	}
	return u.root.Lchown(name, owner.UID, owner.GID)
}
