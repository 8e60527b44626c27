package artifact

import (
	"archive/tar"
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
)

// childName is the name under which this program is a child.
const childName = "drover-artifact"

// A child that ends with one of these has said why.
const (
	exitFailed  = 10
	exitInvalid = 11
)

// order is what a child reads from its standard input.
type order struct {
	Source   source
	FileName string // in mode file, what the one file must be called
	Config   Config
	Scratch  string   // its working folder, and the only one it may write
	User     *account // nil: the agent's
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != childName {
		return
	}
	var o order
	err := json.NewDecoder(os.Stdin).Decode(&o)
	if err == nil {
		err = o.confine()
	}
	if err == nil {
		go dieWithAgent()
		err = nameWindow(o.send(os.Stdout))
	}
	if err == nil {
		syscall.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if errors.Is(err, ErrInvalid) {
		syscall.Exit(exitInvalid)
	}
	syscall.Exit(exitFailed)
}

// dieWithAgent takes git along, which is in the same process group.
func dieWithAgent() {
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
}

// confine gives up root and, on a kernel with Landlock, all files but those that downloading needs.
func (o order) confine() error {
	syscall.Umask(0o022)
	if u := o.User; u != nil {
		if err := cmp.Or(syscall.Setgroups(nil), syscall.Setgid(u.GID), syscall.Setuid(u.UID)); err != nil {
			return fmt.Errorf("giving up root: %w", err)
		}
	}
	extra, err := o.Config.extraRules()
	if err != nil || o.Config.DisableIsolation {
		return err
	}
	return landlock.V3.BestEffort().RestrictPaths(append(extra,
		landlock.RWDirs("."),
		landlock.RWFiles(os.DevNull),
		landlock.RODirs("/usr", "/bin", "/lib", "/lib64", "/etc/ssl", "/etc/pki", "/etc/ca-certificates",
			"/etc/crypto-policies", "/etc/ssh", os.Getenv("SSL_CERT_DIR")).IgnoreIfMissing(),
		landlock.ROFiles("/dev/urandom", "/etc/ld.so.cache", "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf",
			"/etc/services", "/etc/passwd", "/etc/group", "/etc/gitconfig", os.Getenv("SSL_CERT_FILE")).IgnoreIfMissing(),
	)...)
}

// send fetches the source, and writes the part that is wanted as a tar stream.
func (o order) send(to io.Writer) error {
	fetch := o.download
	if o.Source.Git {
		fetch = o.clone
	}
	all, err := fetch()
	if err != nil {
		return err
	}
	if o.Source.Subdir != "" {
		all = all.below(o.Source.Subdir)
	}
	if o.FileName != "" {
		all = all.onlyFile(o.FileName)
	}
	buffer := bufio.NewWriterSize(to, 64<<10)
	out := tar.NewWriter(buffer)
	err = all(func(h *tar.Header, content io.Reader) error {
		err := out.WriteHeader(&tar.Header{
			Typeflag: h.Typeflag, Name: path.Clean(h.Name), Linkname: h.Linkname, Size: h.Size, Mode: h.Mode & 0o777, ModTime: h.ModTime,
		})
		if err == nil && h.Typeflag == tar.TypeReg {
			_, err = io.Copy(out, content)
		}
		return err
	})
	if err != nil {
		return err
	}
	return cmp.Or(out.Close(), buffer.Flush())
}

// entries calls visit for each entry of an archive, until one fails.
type entries func(visit func(*tar.Header, io.Reader) error) error

// below selects what is under the one folder that matches pattern, or the one such file.
func (all entries) below(pattern string) entries {
	depth := strings.Count(pattern, "/") + 1
	split := func(name string) (head, rest string) {
		parts := strings.Split(path.Clean(name), "/")
		n := min(depth, len(parts))
		return strings.Join(parts[:n], "/"), path.Join(parts[n:]...)
	}
	return func(visit func(*tar.Header, io.Reader) error) error {
		var found string
		err := all(func(h *tar.Header, content io.Reader) error {
			head, rest := split(h.Name)
			if match, _ := path.Match(pattern, head); !match || head == "." {
				return nil
			} else if found = cmp.Or(found, head); found != head {
				return invalid("//%s matches both %q and %q", pattern, found, head)
			}
			if h.Name = rest; rest == "" && h.Typeflag != tar.TypeDir {
				h.Name = path.Base(head)
			}
			if h.Typeflag == tar.TypeLink {
				h.Linkname = strings.TrimPrefix(path.Clean(h.Linkname), found+"/")
			}
			return visit(h, content)
		})
		if err == nil && found == "" {
			return invalid("it holds no //%s", pattern)
		}
		return err
	}
}

// onlyFile renames the one file that there must be.
func (all entries) onlyFile(name string) entries {
	return func(visit func(*tar.Header, io.Reader) error) error {
		notOne, files := invalid(`mode "file" needs a source that holds exactly one file`), 0
		err := all(func(h *tar.Header, content io.Reader) error {
			if h.Typeflag == tar.TypeDir {
				return nil
			} else if files++; files > 1 || h.Typeflag != tar.TypeReg {
				return notOne
			}
			h.Name = name
			return visit(h, content)
		})
		if err == nil && files == 0 {
			return notOne
		}
		return err
	}
}
