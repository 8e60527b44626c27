package artifact

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"github.com/ulikunitz/xz"

	"drover/internal/model"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// tarOf takes entries as NAME=TEXT, NAME/, NAME->SYMLINK, NAME=>HARDLINK or NAME! for a device.
func tarOf(entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		h, text := tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o6755}, ""
		if name, to, ok := strings.Cut(entry, "->"); ok {
			h.Name, h.Linkname, h.Typeflag = name, to, tar.TypeSymlink
		} else if name, to, ok := strings.Cut(entry, "=>"); ok {
			h.Name, h.Linkname, h.Typeflag = name, to, tar.TypeLink
		} else if name, content, ok := strings.Cut(entry, "="); ok {
			h.Name, h.Size, h.Typeflag, text = name, int64(len(content)), tar.TypeReg, content
		} else if strings.HasSuffix(entry, "!") {
			h.Typeflag = tar.TypeChar
		}
		must(0, w.WriteHeader(&h))
		must(io.WriteString(w, text))
	}
	must(0, w.Close())
	return out.Bytes()
}

func packed[W io.WriteCloser](data []byte, pack func(io.Writer) W) []byte {
	var out bytes.Buffer
	w := pack(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

func zipOf(name, text string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	must(io.WriteString(must(w.Create(name)), text))
	must(0, w.Close())
	return out.Bytes()
}

// listing shows the files and links under dir as tarOf takes them.
func listing(dir string) string {
	var all []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if path := filepath.Join(dir, name); entry.Type() == fs.ModeSymlink {
			all = append(all, name+"->"+must(os.Readlink(path)))
		} else if !entry.IsDir() && !strings.Contains(name, ".git") {
			all = append(all, name+"="+string(must(os.ReadFile(path))))
		}
		return nil
	})
	return strings.Join(all, " ")
}

type scenario struct {
	source, to, mode string
	options, headers map[string]string
	config           Config
	want             string // the listing, or "error: " or "invalid: " and some of its words
}

// run returns the allocation's folder, whose task has planted a link out of it.
func (s scenario) run(t *testing.T, server string) string {
	t.Helper()
	base := t.TempDir()
	dir := filepath.Join(base, "allocation")
	check(t, os.MkdirAll(dir+"/web/local", 0o755), os.Mkdir(dir+"/alloc", 0o755), os.Symlink("../..", dir+"/web/planted"))
	err := New(s.config, filepath.Join(base, ".staging")).Fetch(t.Context(), Request{
		Spec:   model.Artifact{Source: s.source, Destination: s.to, Mode: s.mode, Options: s.options, Headers: s.headers, Chown: true},
		Expand: strings.NewReplacer("$URL", server, "$HOST", strings.TrimPrefix(server, "http://"), "$DIR", dir, "$UP", "../..").Replace,
		Task:   "web", AllocDir: dir, User: "4321",
	})
	os.Remove(dir + "/web/planted")
	kind, words, fails := strings.Cut(s.want, ": ")
	if got := strings.ReplaceAll(listing(base), "allocation/", ""); !fails && (err != nil || got != s.want) {
		t.Errorf("%s: got %q, %v; want %q", s.source, got, err, s.want)
	} else if fails && (err == nil || !strings.Contains(err.Error(), words) || errors.Is(err, ErrInvalid) != (kind == "invalid") || got != "") {
		t.Errorf("%s: got %q, %v; want %q", s.source, got, err, s.want)
	}
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("%s: the error holds a credential: %v", s.source, err)
	}
	return dir
}

func TestHTTP(t *testing.T) {
	t.Parallel()
	release := tarOf("./", "./v1/", "./v1/bin/app=1", "./v1/app->bin/app", "./v1/same=>./v1/bin/app")
	const unpacked = "web/local/v1/app->bin/app web/local/v1/bin/app=1 web/local/v1/same=1"
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte("hi")))
	files := map[string][]byte{
		"/a.txt": []byte("hi"), "/a.txt.gz": packed([]byte("hi"), gzip.NewWriter), "/a.zip": zipOf("d/a", "hi"), "/evil.zip": zipOf("../a", "hi"),
		"/r.tar.gz": packed(release, gzip.NewWriter), "/r": release, "/bad.tgz": []byte("not compressed"),
		"/r.txz":     packed(release, func(w io.Writer) *xz.Writer { return must(xz.NewWriter(w)) }),
		"/r.tar.zst": packed(release, func(w io.Writer) *zstd.Encoder { return must(zstd.NewWriter(w)) }),
		"/SUMS":      []byte("00 other\r\n" + sum + " *a.txt\r\n"),
	}
	echo := func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "%s,%s,%s", password, r.Header.Get("X-Key"), r.URL.RawQuery)
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(echo))
	defer elsewhere.Close()
	untrusted := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer untrusted.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch content, found := files[r.URL.Path]; {
		case found:
			_, _ = w.Write(content)
		case r.URL.Path == "/echo":
			echo(w, r)
		case r.URL.Path == "/away":
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case r.URL.Path == "/stuck":
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	key := map[string]string{"X-Key": "k"}
	for _, s := range []scenario{
		{source: "$URL/a.txt", want: "web/local/a.txt=hi"},
		{source: "$URL/a.txt", to: "local/x/b", mode: "file", want: "web/local/x/b=hi"},
		{source: "$URL/a.txt?filename=b", to: "/tmp/", want: "web/tmp/b=hi"},
		{source: "$URL/a.txt", to: "/alloc/x", want: "alloc/x/a.txt=hi"},
		{source: "$URL/a.txt", to: "$DIR/alloc", want: "alloc/a.txt=hi"},
		{source: "$URL/a.txt.gz", want: "web/local/a.txt=hi"},
		{source: "$URL/a.zip", mode: "dir", want: "web/local/d/a=hi"},
		{source: "$URL/a.zip", to: "one", mode: "file", want: "web/one=hi"},
		{source: "$URL/bad.tgz?archive=false", want: "web/local/bad.tgz=not compressed"},
		{source: "$URL/r.txz", want: unpacked},
		{source: "$URL/r.tar.zst", want: unpacked},
		{source: "$URL/r", options: map[string]string{"archive": "tar"}, want: unpacked},
		{source: "$URL/r.tar.gz//v*", want: strings.ReplaceAll(unpacked, "v1/", "")},
		{source: "$URL/a.txt?checksum=" + sum, want: "web/local/a.txt=hi"},
		{source: "$URL/a.txt", options: map[string]string{"checksum": "file:$URL/SUMS"}, want: "web/local/a.txt=hi"},
		{source: "http://u:p@$HOST/echo?z=%7e&filename=e&a", headers: key, want: "web/local/e=p,k,z=%7e&a"},
		{source: "http://u:p@$HOST/away", headers: key, want: "web/local/away=,,"},

		{source: "$URL/a.zip?checksum=sha256:" + sum, want: "error: checksums did not match"},
		{source: "$URL/a.txt?checksum=md5:" + sum, want: "invalid: the checksum is not"},
		{source: "http://u:hunter2@$HOST/none?key=hunter2", want: "error: /none: the server answered 404"},
		{source: "http://u:hunter2%@$HOST/", want: "invalid: not a URL"},
		{source: untrusted.URL + "/a?key=hunter2", want: "error: certificate"},
		{source: "$URL/bad.tgz", want: "error: unpacking as tgz"},
		{source: "$URL/a.txt", mode: "dir", want: "invalid: it is one file"},
		{source: "$URL/a.zip//e", want: "invalid: holds no //e"},
		{source: "$URL/evil.zip", want: "invalid: outside the destination"},
		{source: "$URL/a.txt?filename=../a", want: "invalid: cannot name the file"},
		{source: "$URL/a.txt", to: "local/$UP/other", want: "invalid: outside the task's folder"},
		{source: "$URL/a.txt", to: "planted/x", want: "error: escapes"},
		{source: "$URL/a.txt", config: Config{HTTPMaxSize: 1}, want: "invalid: limit of 1 B"},
		{source: "$URL/a.txt.gz", config: Config{UnpackedSize: 1}, want: "invalid: limit of 1 B"},
		{source: "$URL/stuck", config: Config{HTTPTimeout: time.Millisecond}, want: "error: limit of 1ms"},
		{source: "file:///etc/hostname", want: "invalid: not file"},
		{source: "git::/srv/repository", want: "invalid: names no host"},
		{source: "s3::https://example.com/a", want: "invalid: not s3"},
	} {
		s.run(t, server.URL)
	}

	dir := scenario{source: "$URL/r.tar.gz", want: unpacked}.run(t, server.URL)
	info := must(os.Stat(dir + "/web/local/v1/bin/app"))
	if uid := info.Sys().(*syscall.Stat_t).Uid; info.Mode() != 0o755 || os.Geteuid() == 0 && uid != 4321 {
		t.Errorf("a setuid file was unpacked with mode %s for user %d", info.Mode(), uid)
	}
}

func TestHostileArchives(t *testing.T) {
	for entries, want := range map[string]string{
		"../a=x":                  "outside the destination",
		"/a=x":                    "outside the destination",
		"l->/etc":                 "outside the destination",
		"d/l->../..":              "outside the destination",
		"l->. l/m->..":            "must be a folder",
		"d/l->.. m=>d/l":          "hard link",
		"m=>../outside":           "hard link",
		"null!":                   "device",
		"planted/a=x":             "must be a folder",
		"d/ d->.":                 "replace a folder",
		"a=12345 b=123456":        "limit of 10 B",
		"a/b/c/d/e/f=":            "limit of 5 files",
		"planted=x":               "",
		"l->. m->l/../outside m=": "",
	} {
		base := t.TempDir()
		check(t, os.WriteFile(base+"/outside", []byte("safe"), 0o600), os.Mkdir(base+"/into", 0o755), os.Symlink("../outside", base+"/into/planted"))
		into := must(os.OpenRoot(base + "/into"))
		err := Untar(bytes.NewReader(tarOf(strings.Fields(entries)...)), into, Limits{Bytes: 10, Files: 5})
		into.Close()
		if !strings.Contains(fmt.Sprint(err), cmp.Or(want, "<nil>")) || err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v, want %q", entries, err, want)
		}
		if check(t, os.RemoveAll(base+"/into")); listing(base) != "outside=safe" {
			t.Errorf("%s: left %q", entries, listing(base))
		}
	}
}

func TestSourcesWithNoScheme(t *testing.T) {
	for text, want := range map[string]string{
		"github.com/a/b":               "true https://github.com/a/b.git ",
		"github.com/a/b.git/c/d?ref=x": "true https://github.com/a/b.git c/d",
		"gitlab.com/a/b/c//d/":         "true https://gitlab.com/a/b/c.git d",
		"git@example.com:a/b.git//c":   "true ssh://git@example.com/a/b.git c",
		"example.com/a.zip":            "false https://example.com/a.zip ",
	} {
		s, err := parseSource(model.Artifact{Source: text}, strings.Clone)
		if got := fmt.Sprintf("%t %s %s", s.Git, s.URL, s.Subdir); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestGit(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	repositories := t.TempDir()
	script := exec.Command("sh", "-ec", `
		commit() { git add .; git -c user.name=test -c user.email=test@example.com commit -qm change; }
		git init -q lib; cd lib; printf l >l; commit; cd ..
		git init -q app; cd app; mkdir d; printf 1 >d/a; commit; git tag v1; git rev-parse HEAD
		printf 2 >d/a; ln -s a d/link; git -c protocol.file.allow=always submodule -q add ../lib d/lib; commit; cd ..
		git init -q local; cd local; git -c protocol.file.allow=always submodule -q add "$PWD/../lib"; commit`)
	script.Dir, script.Env = repositories, []string{"PATH=" + os.Getenv("PATH")}
	first := strings.TrimSpace(string(must(script.Output())))
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repositories, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	const host = "git::http://u:hunter2@$HOST/"
	for _, s := range []scenario{
		{source: host + "app//d/", want: "web/local/a=2 web/local/lib/l=l web/local/link->a"},
		{source: host + "app//d/lib?depth=1", want: "web/local/l=l"},
		{source: host + "app", options: map[string]string{"ref": first, "depth": "1"}, want: "web/local/d/a=1"},
		{source: host + "app//d/a", to: "b", mode: "file", want: "web/b=2"},
		{source: host + "app?ref=none", want: "error: none"},
		{source: host + "app?ref=--help", want: "invalid: not a branch"},
		{source: host + "app?colour=red", want: "invalid: options are"},
		{source: host + "none", want: "error: not found"},
		{source: host + "local", want: "error: git: exit status"},
		{source: "git::$URL/app", want: "error: 403"},
	} {
		s.run(t, server.URL)
	}
	dir := scenario{source: host + "app?ref=v1", want: "web/local/d/a=1"}.run(t, server.URL)
	if config := must(os.ReadFile(dir + "/web/local/.git/config")); bytes.Contains(config, []byte("hunter2")) {
		t.Errorf("the clone keeps the password:\n%s", config)
	}
}

// A stand-in for git reports what the child's programs are given and can do.
func TestTheChildHasNoPrivileges(t *testing.T) {
	base := t.TempDir()
	check(t, os.Chmod(filepath.Dir(base), 0o755), os.Mkdir(base+"/bin", 0o755), os.WriteFile(base+"/public", []byte("read"), 0o644),
		os.WriteFile(base+"/bin/git", []byte(`#!/bin/sh
			/bin/mkdir -p repository; read -r text 2>/dev/null <`+base+`/public
			printf "$(/usr/bin/id -u),$AGENTS_SECRET,$text" >repository/report`), 0o755))
	t.Setenv("PATH", base+"/bin")
	t.Setenv("AGENTS_SECRET", "leaked")
	want := fmt.Sprintf("web/local/report=%d,,", cmp.Or(os.Geteuid(), unprivileged().UID))
	if _, err := ll.LandlockGetABIVersion(); err != nil {
		t.Log("the kernel has no Landlock")
		want += "read"
	}
	config := Config{Environment: []string{"PATH"}, ExtraPaths: []string{"d:rx:" + base + "/bin"}}
	scenario{source: "git::http://127.0.0.1/none", config: config, want: want}.run(t, "")
}
