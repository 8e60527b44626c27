package client_test

import (
	"archive/tar"
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"drover/client/internal/leadertest"
	"drover/internal/model"
	"drover/internal/pack"
	"drover/internal/wire"
)

const (
	// fillDisk writes its last words only when it is told to stop.
	fillDisk = `trap 'sleep 0.05; echo last > ../alloc/data/f; exit' INT; echo own > local/f; echo hidden > secrets/f; ln -s /etc local/link; echo run; ` + idle
	showDisk = `echo $(cat ../alloc/data/f local/f secrets/f) $(readlink local/link)`
)

func withDisk(disk model.Disk, alloc leadertest.Alloc, previous model.ID) leadertest.Alloc {
	alloc.Job.Groups[0].Disk, alloc.Previous = disk, previous
	return alloc
}

func TestStickyDisk(t *testing.T) {
	sticky := model.Disk{Sticky: true}
	old := withDisk(sticky, service(fillDisk), model.ID{})
	h := newHarness(t).start(old)
	h.awaitOutput(old, "run\n")
	h.Assign(old.Stopped()).Await(old, model.AllocComplete)
	h.expect(old, "PUT gc", 200, "") // it spares a disk that may be asked for

	next := withDisk(sticky, batch(showDisk), old.ID)
	h.Assign(next).Await(next, model.AllocComplete)
	h.wantOutput(next, "last own /etc\n")
	if h.expect(old, "PUT gc", 200, ""); h.exists(old) {
		t.Error("a disk that has been passed on is still kept")
	}
}

func TestASwappedFolderIsNotInherited(t *testing.T) {
	sticky, outside := model.Disk{Sticky: true}, t.TempDir()
	old := withDisk(sticky, batch("rmdir local; ln -s "+outside+" local"), model.ID{})
	next := withDisk(sticky, batch("test ! -L local"), old.ID)
	h := newHarness(t).start(old)
	h.check(os.WriteFile(outside+"/f", []byte("of the host"), 0o600))
	h.Await(old, model.AllocComplete)
	if archive := h.expect(old, "GET allocation/@/snapshot", 200, "alloc/data"); strings.Contains(archive, "of the host") {
		t.Error("the archive followed the link")
	}
	h.Assign(next).Await(next, model.AllocComplete)
}

// answerDisk has the leader answer each request for a disk with the next of these bodies.
func (h *harness) answerDisk(status int, bodies ...io.Reader) {
	queue := make(chan io.Reader, len(bodies))
	for _, body := range bodies {
		queue <- body
	}
	h.leader.Streams[wire.StreamDisk] = func(stream net.Conn) {
		if pack.ReadFrame(stream, new(wire.DiskRequest), 1<<10) == nil {
			response := http.Response{StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, TransferEncoding: []string{"chunked"}, Body: io.NopCloser(<-queue)}
			_ = response.Write(stream)
		}
	}
}

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestMigratedDisk(t *testing.T) {
	migrate := model.Disk{Migrate: true}
	old := withDisk(migrate, service(fillDisk), model.ID{})
	from := newHarness(t).start(old)
	from.awaitOutput(old, "run\n")
	from.Assign(old.Stopped())
	whole := from.expect(old, "GET allocation/@/snapshot", 200, "")

	to, next := newHarness(t), withDisk(migrate, batch(showDisk), old.ID)
	to.answerDisk(200, io.MultiReader(strings.NewReader(whole[:512]), brokenReader{}), strings.NewReader(whole))
	to.start(next).Await(next, model.AllocComplete)
	to.wantOutput(next, "last own /etc\n")
}

func TestADiskThatCannotBeHadDoesNotBlock(t *testing.T) {
	outside := t.TempDir()
	archive := func(entries ...tar.Header) io.Reader {
		var out bytes.Buffer
		w := tar.NewWriter(&out)
		for _, entry := range entries {
			_ = w.WriteHeader(&entry)
		}
		return &out
	}
	for name, c := range map[string]struct {
		status int
		body   io.Reader
		event  string
	}{
		"lost":    {404, strings.NewReader("out of reach"), "out of reach"},
		"escapes": {200, archive(tar.Header{Name: "../../f"}), "outside"},
		"huge":    {200, archive(tar.Header{Name: "main/local/f", Size: 1 << 60}), "limit"},
		"through a link": {200, archive(
			tar.Header{Name: "main/local", Typeflag: tar.TypeSymlink, Linkname: outside}, tar.Header{Name: "main/local/f"}), "link"},
		"other folders": {200, archive(
			tar.Header{Name: "main/secrets/f"}, tar.Header{Name: "alloc", Typeflag: tar.TypeSymlink, Linkname: outside}), "Waiting"},
	} {
		t.Run(name, func(t *testing.T) {
			h, alloc := newHarness(t), withDisk(model.Disk{Migrate: true}, batch("find .. -name f"), model.NewID())
			h.answerDisk(c.status, c.body)
			events := h.start(alloc).Await(alloc, model.AllocComplete)[0].Events
			if got := events[len(events)-3].Message; !strings.Contains(got, c.event) {
				t.Errorf("the last word before the start is %q, want %q in it", got, c.event)
			}
			h.wantOutput(alloc, "")
			if left, _ := os.ReadDir(outside); len(left) > 0 {
				t.Errorf("the archive wrote %v outside the allocation", left)
			}
		})
	}
}
