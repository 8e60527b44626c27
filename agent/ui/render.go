package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"sync"

	"drover/agent/bodies"
	"drover/internal/wire/rest"
)

//go:embed templates static
var files embed.FS

// templates are parsed on first use, since the binary is also every task's supervisor.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions()).ParseFS(files, "templates/*.html"))
})

// frame is what the layout shows around a page.
type frame struct {
	Title, Section, Label, Version string
	Crumbs                         []link
	Sections                       []section
	Token                          *rest.ACLToken
	Known, ACLsOff, Live           bool
	Flash, SignIn                  string
	Assets                         assetList
	Content                        template.HTML
}

// render writes nothing unless the whole page could be made.
func (v *visit) render(status int, name string, data any) error {
	var content, whole bytes.Buffer
	if err := templates().ExecuteTemplate(&content, name, data); err != nil {
		return err
	}
	f := frame{
		Title: v.title, Section: v.page.section, Label: v.config.Label, Version: v.config.Version, Crumbs: v.crumbs, Sections: v.offered(),
		Token: v.token, Known: v.can != nil, ACLsOff: v.aclsOff(), Live: v.live, SignIn: v.signInURL(), Assets: assets(),
		Content: template.HTML(content.String()), // html/template has just escaped it
	}
	if !v.scripted() {
		f.Flash = v.takeFlash()
	}
	if err := templates().ExecuteTemplate(&whole, "layout", f); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = whole.WriteTo(bodies.Impatient(v.w)) // the visitor may have left
	return nil
}

// assetList is the static files that every page loads. Hash goes in their addresses, so that they can be cached for good.
type assetList struct {
	Styles, Scripts []string
	Hash            string
}

var assets = sync.OnceValue(func() (a assetList) {
	// These read the binary, with patterns that are well formed.
	a.Styles, _ = fs.Glob(files, "static/*.css")
	a.Scripts, _ = fs.Glob(files, "static/*.js")
	all, _ := fs.Glob(files, "static/*")
	hash := sha256.New()
	for _, name := range all {
		data, _ := files.ReadFile(name)
		hash.Write(data)
	}
	a.Hash = fmt.Sprintf("%.6x", hash.Sum(nil))
	return a
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assets().Hash {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	static, _ := fs.Sub(files, "static") // the name is valid
	http.ServeFileFS(w, r, static, r.PathValue("file"))
}
