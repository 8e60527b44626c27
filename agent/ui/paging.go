package ui

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	pageSize = 50
	// maxTrail is how many pages an address remembers, to go back through.
	maxTrail = 20
)

// paged is one page of a list. The "pager" template takes it.
type paged[T any] struct {
	Items          []T
	Previous, Next string // empty at the ends
}

// list gets the page of an API list that the visit's ?from asks for.
func list[T any](v *visit, address string) (paged[T], error) {
	return turnTo(v, func(from string) (items []T, next string, err error) {
		header, err := v.call(http.MethodGet, adding(adding(address, "per_page", pageSize), "next_token", from), nil, &items)
		return items, header.Get("X-Nomad-NextToken"), err
	})
}

// turnTo has get fetch the page that the visit's ?from asks for, and say where the next begins.
func turnTo[T any](v *visit, get func(from string) (items []T, next string, err error)) (p paged[T], err error) {
	trail, from, next := v.r.URL.Query()["from"], "", ""
	if len(trail) > 0 {
		from, p.Previous = trail[len(trail)-1], v.with("from", trail[:len(trail)-1]...)
	}
	if p.Items, next, err = get(from); next != "" {
		p.Next = v.with("from", slices.Concat(trail[max(0, len(trail)-maxTrail):], []string{next})...)
	}
	return p, err
}

// pageOf is list for what the API gives whole.
func pageOf[T any](v *visit, all []T) (p paged[T]) {
	first, _ := strconv.Atoi(v.param("first")) // anything else is the first page
	first = min(max(first, 0), len(all))
	if first > 0 {
		p.Previous = v.with("first", strconv.Itoa(max(first-pageSize, 0)))
	}
	if first+pageSize < len(all) {
		p.Next = v.with("first", strconv.Itoa(first+pageSize))
	}
	p.Items = all[first:min(first+pageSize, len(all))]
	return p
}

// with returns the visit's address with one parameter replaced, or removed if it is given no value.
func (v *visit) with(name string, values ...string) string {
	query := v.r.URL.Query()
	maps.Copy(query, url.Values{name: values})
	return strings.TrimSuffix(v.r.URL.EscapedPath()+"?"+query.Encode(), "?")
}
