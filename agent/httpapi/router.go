package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

// router finds the route of a request. http.ServeMux will not do, because Nomad's
// paths overlap in ways that it rejects: node/{id}/drain and node/pool/{name}.
type router struct {
	exact map[string]*resource
	named map[string][]*resource // by section; longest prefix first, then longest suffix
}

// resource is the routes of one path, which has at most one {name} or {name...}.
type resource struct {
	prefix, suffix string
	slashes        bool // the name may hold unescaped ones
	methods        map[string]*route
}

func newRouter(routes []route) *router {
	r := &router{exact: map[string]*resource{}, named: map[string][]*resource{}}
	byPath := map[string]*resource{}
	for _, route := range routes {
		method, path, _ := strings.Cut(route.pattern, " ")
		if byPath[path] == nil {
			byPath[path] = r.add(path)
		}
		byPath[path].methods[method] = &route
		if method == http.MethodPut {
			byPath[path].methods[http.MethodPost] = &route
		}
	}
	for _, resources := range r.named {
		slices.SortStableFunc(resources, func(a, b *resource) int {
			return cmp.Or(cmp.Compare(len(b.prefix), len(a.prefix)), cmp.Compare(len(b.suffix), len(a.suffix)))
		})
	}
	return r
}

// sectionOf returns a path's first segment, not counting /v1. No route has a name there.
func sectionOf(path string) string {
	section, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, "/v1"), "/"), "/")
	return section
}

func (r *router) add(path string) *resource {
	prefix, rest, named := strings.Cut(path, "{")
	name, suffix, _ := strings.Cut(rest, "}")
	res := &resource{prefix, suffix, strings.HasSuffix(name, "..."), map[string]*route{}}
	if named {
		r.named[sectionOf(path)] = append(r.named[sectionOf(path)], res)
	} else {
		r.exact[path] = res
	}
	return res
}

// find returns the route, and the name or ID that the path holds.
func (r *router) find(w http.ResponseWriter, req *http.Request) (*route, string, error) {
	res, name := r.match(req.URL.EscapedPath())
	if res == nil {
		return nil, "", cmp.Or(whyAbsent(req.Method, req.URL.Path), refusal.NotFound.Errorf("%.200q is not supported by Drover", req.URL.Path))
	}
	route := res.methods[req.Method]
	if route == nil {
		if err := whyAbsent(req.Method, req.URL.Path); err != nil {
			return nil, "", err
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(res.methods)), ", ")
		w.Header().Set("Allow", allowed)
		return nil, "", httperr.Errorf(http.StatusMethodNotAllowed, "method %.20s on %.200q is not supported by Drover: use %s", req.Method, req.URL.Path, allowed)
	}
	name, err := url.PathUnescape(name)
	return route, name, err
}

func (r *router) match(path string) (*resource, string) {
	if res := r.exact[path]; res != nil {
		return res, ""
	}
	for _, res := range r.named[sectionOf(path)] {
		name, starts := strings.CutPrefix(path, res.prefix)
		name, ends := strings.CutSuffix(name, res.suffix)
		if starts && ends && name != "" && (res.slashes || !strings.Contains(name, "/")) {
			return res, name
		}
	}
	return nil, ""
}
