package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// askConsole asks for a page, and returns what waits for so much of it.
func (a *agent) askConsole(path string) (read func(most int64) string) {
	a.t.Helper()
	conn := a.dial("tcp", a.ip+":4646")
	a.request(conn, "GET "+path, 0)
	return func(most int64) string {
		a.t.Helper()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // it ends with the test
		check(a.t, err)
		page, err := io.ReadAll(io.LimitReader(response.Body, most))
		if check(a.t, err); response.StatusCode != http.StatusOK {
			a.t.Fatalf("%s: %s", path, response.Status)
		}
		return string(page)
	}
}

// Read whole, the file would take an agent past its cap, and so would the folder for so many visitors.
func TestLimitsOnWhatIsShownOfATasksFiles(t *testing.T) {
	t.Parallel()
	const entries, perFile = 70_000, 50_000
	a := startCapped(t, "")
	client, _ := a.joinCapped()
	a.run(job{name: "j", script: `seq 100000; exec sleep 600`})
	alloc := a.awaitAllocs("j", "running", 1)[0].ID
	a.awaitLog(alloc, "100000")
	shared := filepath.Join(client.dataDir(), "alloc", alloc, "alloc")
	check(t, os.Truncate(writeFile(t, shared, "large", x(1<<20)), 2*memoryCap))
	var linked string
	for i := range entries { // links, since a disk has only so many inodes
		if name := fmt.Sprintf("%06d%s", i, x(249)); i%perFile == 0 {
			linked = writeFile(t, shared+"/logs", name, "")
		} else {
			check(t, os.Link(linked, filepath.Join(shared, "logs", name)))
		}
	}

	page := "/ui/allocation/" + alloc
	if text := a.askConsole(page + "/files?path=/alloc/large")(8 << 20); !strings.Contains(text, x(256<<10)) || strings.Contains(text, x(256<<10+1)) {
		t.Errorf("the page of a file, of %d bytes, does not hold just its first 256 KiB", len(text))
	}
	var visitors [16]func(int64) string
	for i := range visitors {
		visitors[i] = a.askConsole(page + "/files?path=/alloc/logs")
	}
	for _, read := range visitors {
		folder := read(8 << 20)
		if !strings.Contains(folder, "Only the first 1,000 entries") || !strings.Contains(folder, "000999x") || strings.Contains(folder, "001000x") {
			t.Fatalf("the page of a folder, of %d bytes, does not hold just its first 1,000 entries", len(folder))
		}
	}
	if tail := a.askConsole(page + "/logs/text?task=t&type=stdout&follow=1")(128 << 10); !strings.HasSuffix(tail, "\n100000\n") {
		t.Errorf("the first 128 KiB of a live log end in %q", tail[len(tail)-20:])
	}

	all := get[[]api.AllocFileInfo](a, "/v1/client/fs/ls/"+alloc+"?path=/alloc/logs")
	all = slices.DeleteFunc(all, func(f api.AllocFileInfo) bool { return !strings.HasSuffix(f.Name, "xx") })
	for i, f := range all {
		if len(all) != entries || !strings.HasPrefix(f.Name, fmt.Sprintf("%06d", i)) {
			t.Fatalf("the API lists %d entries, and number %d is %.6s", len(all), i, f.Name)
		}
	}
	a.demandNeverDown(client)
}

func TestLimitsOnAChecksOutput(t *testing.T) {
	t.Parallel()
	a := startCapped(t, withClient)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusInternalServerError) // only a failure's body is kept
		serveEndlessly(w, r)
	}))
	t.Cleanup(server.Close)
	a.submit(job{name: "j", inGroup: fmt.Sprintf(`network {
  port "p" { static = %d }
}
service {
  name = "s"
  port = "p"
  check {
    type     = "http"
    path     = "/"
    interval = "1s"
    timeout  = "30s"
  }
}`, server.Listener.Addr().(*net.TCPAddr).Port)})
	await(a, "/v1/client/allocation/"+a.awaitAllocs("j", "running", 1)[0].ID+"/checks", func(checks api.AllocCheckStatuses) bool {
		for _, c := range checks {
			return len(c.Output) == 4<<10
		}
		return false
	})
}

func TestLimitsOnTheConsolesListsAndMenus(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	for i := range 501 {
		name := fmt.Sprintf("a%03d", i)
		a.accepts(put{"/v1/namespace", api.Namespace{Name: name}})
		check(t, a.send(load("a000", "job-"+name, 0, small())))
	}
	page := a.askConsole("/ui/jobs?namespace=a000")(8 << 20)
	for text, shown := range map[string]bool{">a499<": true, ">a500<": false, ">job-a049<": true, ">job-a050<": false} {
		if strings.Contains(page, text) != shown {
			t.Errorf("whether the page shows %s should be %t", text, shown)
		}
	}
}

// With their differences, all the versions at once would take the server past its cap.
func TestLimitsOnTheVersionsThatTheConsoleShows(t *testing.T) {
	t.Parallel()
	const versions = 40
	a := startCapped(t, "")
	j := load("default", "j", 0, small())
	for version := range versions {
		j.Meta = map[string]string{}
		for _, key := range named(12_000) {
			j.Meta[key] = fmt.Sprint(version, x(60))
		}
		check(t, a.send(j))
		a.accepts(put{fmt.Sprintf("/v1/job/j/versions/v%d/tag", version), api.TagVersionRequest{Latest: true}})
	}
	for query, want := range map[string]string{"": "39 38 37 36 35 34 from=33", "?from=2": "2 1 0"} {
		var got []string
		for _, match := range regexp.MustCompile(`<h2>Version (\d+)|(from=\d+)`).FindAllStringSubmatch(a.askConsole("/ui/job/j/versions"+query)(64<<20), -1) {
			got = append(got, match[1]+match[2])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the page at %q shows %v, want %s", query, got, want)
		}
	}
	shows(t, a.askConsole("/ui/job/j/definition")(64<<10), "39x")
}
