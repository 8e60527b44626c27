package dockertest

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opencontainers/go-digest"
)

// The registry's only login.
const Username, Password = "reader", "let-me-in"

// Registry serves busybox under any name and tag, each name being an image of its own.
type Registry struct {
	Host string
	// Asked, if set, is called for each manifest that is asked for by tag, and may block.
	Asked func(name string)

	layer []byte
	blobs sync.Map // by digest
}

// NewRegistry starts a registry on loopback.
func NewRegistry(t *testing.T) *Registry {
	r := &Registry{layer: busybox(t)}
	r.blobs.Store(digest.FromBytes(r.layer).String(), r.layer)
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	return r
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) {
	if user, password, _ := req.BasicAuth(); user != Username || password != Password {
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"wrong login"}]}`, http.StatusUnauthorized)
		return
	}
	parts := strings.Split(req.URL.Path, "/") // /v2/NAME/manifests/TAG or /v2/NAME/blobs/DIGEST
	if len(parts) != 5 {
		return
	}
	name, key := parts[2], parts[4]
	if !strings.HasPrefix(key, "sha256:") {
		if r.Asked != nil {
			r.Asked(name)
		}
		key = r.publish(name)
	}
	blob, found := r.blobs.Load(key)
	if !found {
		http.NotFound(w, req)
		return
	}
	w.Header().Set("Content-Type", manifestType)
	w.Header().Set("Docker-Content-Digest", key)
	_, _ = w.Write(blob.([]byte)) // dockerd checks what it gets
}

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// publish returns the digest of an image's manifest.
func (r *Registry) publish(name string) string {
	layer := digest.FromBytes(r.layer)
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"Env":["IMAGE=%s","NVIDIA_VISIBLE_DEVICES=all"]},"rootfs":{"type":"layers","diff_ids":[%q]}}`,
		runtime.GOARCH, name, layer)
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,
		"config":{"mediaType":"application/vnd.docker.container.image.v1+json","size":%d,"digest":%q},
		"layers":[{"mediaType":"application/vnd.docker.image.rootfs.diff.tar","size":%d,"digest":%q}]}`,
		manifestType, len(config), digest.FromBytes(config), len(r.layer), layer)
	r.blobs.Store(digest.FromBytes(config).String(), config)
	r.blobs.Store(digest.FromBytes(manifest).String(), manifest)
	return digest.FromBytes(manifest).String()
}

// busybox returns an archive of the host's busybox, and of flock, which Debian's lacks.
func busybox(t *testing.T) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	files := map[string]string{}
	for _, name := range []string{"busybox", "flock"} {
		path, err := exec.LookPath(name)
		check(t, err)
		files["/bin/"+name] = path
		libraries, _ := exec.Command("ldd", path).Output() // it fails for a static program
		for word := range strings.FieldsSeq(string(libraries)) {
			if strings.HasPrefix(word, "/") {
				files[word] = word
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data, err := os.ReadFile(files[name])
		check(t, err)
		check(t, w.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(data))}))
		_, err = w.Write(data)
		check(t, err)
	}
	applets, err := exec.Command("busybox", "--list").Output()
	check(t, err)
	for applet := range strings.FieldsSeq(string(applets)) {
		if files["/bin/"+applet] == "" {
			check(t, w.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
		}
	}
	check(t, w.Close())
	return archive.Bytes()
}
