package ui

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/httperr"
)

const (
	logTailBytes = 128 << 10 // where following a log starts
	maxFileBytes = 256 << 10 // that a page shows
	maxFolder    = 1000      // entries that a page shows
)

type logsPage struct {
	allocHead
	Task, Stream menu
}

func loadLogs(v *visit) (p logsPage, err error) {
	if p.allocHead, err = v.allocHead("Logs"); err != nil {
		return p, err
	}
	p.Task, p.Stream = v.menu("Task", "task", ""), v.menu("Stream", "type", "", "stdout", "stderr")
	for _, task := range p.Tasks {
		p.Task.Options = append(p.Task.Options, task.Name)
	}
	p.Task.Chosen, p.Stream.Chosen = cmp.Or(p.Task.Chosen, p.Task.Options[0]), cmp.Or(p.Stream.Chosen, "stdout")
	return p, nil
}

// sendLog sends the whole of a log, or with ?follow, its end and all that comes.
func sendLog(v *visit) error {
	task, kind := v.param("task"), v.param("type")
	address := at("/v1/client/fs/logs/%s?task=%s&type=%s&plain=true", v.r.PathValue("id"), task, kind)
	if v.param("follow") != "" {
		address = adding(address+"&follow=true&origin=end", "offset", logTailBytes)
	}
	return v.sendDownload(address, task+"."+kind+".log")
}

func sendFile(v *visit) error {
	name := v.r.Form.Get("path")
	return v.sendDownload(at("/v1/client/fs/cat/%s?path=%s", v.r.PathValue("id"), name), path.Base(name))
}

// sendDownload passes on a tenant's bytes in a form that no browser will show or run.
func (v *visit) sendDownload(address, name string) error {
	out := &download{w: v.w, name: name}
	_, err := v.stream(http.MethodGet, address, nil, out)
	if err == nil {
		out.begin()
	}
	return err
}

// download sends its headers as late as it can, so that a refusal can still be a page.
type download struct {
	w     http.ResponseWriter
	name  string
	begun bool
}

func (d *download) begin() {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": d.name}))
		d.w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	}
}

func (d *download) Write(p []byte) (int, error) {
	d.begin()
	return d.w.Write(p)
}

func (d *download) Flush() {
	d.begin()
	_ = http.NewResponseController(d.w).Flush() // the next write fails too
}

type filesPage struct {
	allocHead
	Path    string // has no slash at its end, so the top is empty
	Trail   []link
	Problem string // why the node shows nothing
	File    api.AllocFileInfo
	Entries []api.AllocFileInfo
	Text    string
	Binary  bool
	Cut     bool // there is more than is shown
}

func loadFiles(v *visit) (p filesPage, err error) {
	if p.allocHead, err = v.allocHead("Files"); err != nil {
		return p, err
	}
	p.Trail = []link{{"All files", at("/ui/allocation/%s/files", p.ID)}}
	for name := range strings.FieldsFuncSeq(path.Clean("/"+v.r.Form.Get("path")), func(r rune) bool { return r == '/' }) {
		p.Path += "/" + name
		p.Trail = append(p.Trail, link{name, at("/ui/allocation/%s/files?path=%s", p.ID, p.Path)})
	}
	if err = p.read(v); err != nil && !httperr.Unforeseen(err) {
		p.Problem, err = err.Error(), nil
	}
	return p, err
}

func (p *filesPage) read(v *visit) error {
	fs := func(verb string) string { return at("/v1/client/fs/%s/%s?path=%s", verb, p.ID, cmp.Or(p.Path, "/")) }
	if err := v.get(fs("stat"), &p.File); err != nil {
		return err
	}
	if p.File.IsDir {
		err := v.get(adding(fs("ls"), "limit", maxFolder+1), &p.Entries)
		p.Cut, p.Entries = len(p.Entries) > maxFolder, p.Entries[:min(len(p.Entries), maxFolder)]
		return err
	}
	var text strings.Builder
	_, err := v.stream(http.MethodGet, adding(fs("readat"), "limit", maxFileBytes), nil, &text)
	p.Text, p.Binary, p.Cut = strings.ToValidUTF8(text.String(), "\uFFFD"), strings.Contains(text.String(), "\x00"), p.File.Size > maxFileBytes
	return err
}
