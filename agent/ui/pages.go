package ui

import (
	"net/http"
	"slices"

	"drover/internal/wire/httperr"
)

// pages is the whole console.
func pages() []page {
	return slices.Concat(
		signInPages(),
		jobPages(), searchPages(), nomadLinks(),
		namespacePages(), poolPages(), nodePages(), gpuPages(), usagePages(), queuePages(), accessPages(),
		[]page{act("GET /{$}", goTo(home, "")).open(), act("GET /ui", goTo(home, "")).open(), act("GET /ui/{$}", land), raw("/ui/", notFound).open()},
	)
}

// section is an entry of the navigation.
type section struct {
	Name, URL string
	needs     []string // it is offered to whoever holds one of these anywhere; none: to all
}

var sections = []section{
	{"Jobs", "/ui/jobs", []string{"list-jobs"}},
	{"Namespaces", "/ui/namespaces", nil},
	{"Pools", "/ui/pools", []string{"node_pool:read"}},
	{"Nodes", "/ui/nodes", []string{"node:read"}},
	{"GPUs", "/ui/gpus", []string{"node:read"}},
	{"Usage", "/ui/usage", []string{"read-usage"}},
	{"Queues", "/ui/queues", nil},
	{"Access", "/ui/access", nil},
}

// page is one address of the console.
type page struct {
	pattern string // as http.ServeMux reads it
	section string // the name of the one that it belongs to
	public  bool   // it needs no session
	serve   func(*visit) error
}

// open marks a page that is served before signing in.
func (p page) open() page {
	p.public = true
	return p
}

// within puts pages in a section of the navigation.
func within(section string, pages ...page) []page {
	for i := range pages {
		pages[i].section = section
	}
	return pages
}

// raw declares a page that writes its own response.
func raw(pattern string, serve func(*visit) error) page { return page{pattern: pattern, serve: serve} }

// show declares a page that renders what load returns with the named template.
// It may answer a POST, whose result is then seen once, in place of the form's page.
func show[T any](pattern, template string, load func(*visit) (T, error)) page {
	return raw(pattern, func(v *visit) error {
		data, err := load(v)
		if err != nil {
			return err
		}
		return v.render(http.StatusOK, template, data)
	})
}

// live is show for a page that the browser keeps up to date, by asking for it again.
func live[T any](pattern, template string, load func(*visit) (T, error)) page {
	return show(pattern, template, func(v *visit) (T, error) {
		v.live = true
		return load(v)
	})
}

// done is the outcome of a form: where to go next, and what to say there.
type done struct{ to, message string }

// act declares the target of a form. An error is shown in the form, which keeps what was typed.
func act(pattern string, do func(*visit) (done, error)) page {
	return raw(pattern, func(v *visit) error {
		outcome, err := do(v)
		if err == nil {
			v.setFlash(outcome.message)
			v.redirect(outcome.to)
		}
		return err
	})
}

// offered returns the sections in which the visitor may see something.
func (v *visit) offered() []section {
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return v.can == nil || s.needs != nil && !v.can.Any(s.needs...) })
}

func land(v *visit) (done, error) { return done{to: v.offered()[0].URL}, nil }

func notFound(v *visit) error {
	_ = v.identify() // only so that the navigation shows
	return httperr.Errorf(http.StatusNotFound, "The console has no page at %.200s.", v.r.URL.Path)
}
