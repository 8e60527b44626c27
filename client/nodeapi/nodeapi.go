// Package nodeapi answers the requests under /v1/client that servers pass down a
// node's connection. The server has authorised them.
package nodeapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"drover/client/gpu"
	"drover/client/hoststats"
	"drover/client/runner"
	"drover/internal/model"
	"drover/internal/refusal"
	"drover/internal/wire/httperr"
)

const maxBody = 1 << 20

// Node is the client whose API this is.
type Node interface {
	// Alloc returns nil for an allocation that the node does not have.
	Alloc(model.ID) *runner.Alloc
	// Collect deletes the files of a finished allocation, or for nil of them all.
	Collect(*runner.Alloc) error
	Meta() Meta
	// ApplyMeta sets keys, and unsets those with a nil value.
	ApplyMeta(map[string]*string) (Meta, error)
}

// Meta answers /v1/client/metadata.
type Meta struct {
	Meta    map[string]string // what the other two come to
	Dynamic map[string]*string
	Static  map[string]string
}

type api struct {
	node    Node
	sampler *hoststats.Sampler
	gpus    *gpu.Monitor
}

// handler writes nothing if it returns an error.
type handler func(http.ResponseWriter, *http.Request) error

// Handler returns the API of node.
func Handler(node Node, sampler *hoststats.Sampler, gpus *gpu.Monitor) http.Handler {
	a := &api{node, sampler, gpus}
	read, write := []string{"GET"}, []string{"PUT", "POST"}
	mux := http.NewServeMux()
	for _, route := range []struct {
		methods []string
		path    string
		handler handler
	}{
		{read, "fs/ls/{alloc}", a.onFiles(list)},
		{read, "fs/stat/{alloc}", a.onFiles(stat)},
		{read, "fs/cat/{alloc}", a.onFiles(readAt)},
		{read, "fs/readat/{alloc}", a.onFiles(readAt)},
		{read, "fs/stream/{alloc}", a.onFiles(streamFile)},
		{read, "fs/logs/{alloc}", a.onFiles(streamLogs)},
		{read, "stats", a.hostStats},
		{read, "allocation/{alloc}/stats", a.onAlloc(a.allocStats)},
		{read, "allocation/{alloc}/exec", a.onAlloc(exec)},
		{read, "allocation/{alloc}/checks", a.onAlloc(checkResults)},
		{read, "allocation/{alloc}/snapshot", a.onFiles(snapshot)},
		{write, "allocation/{alloc}/restart", a.onAlloc(restart)},
		{write, "allocation/{alloc}/signal", a.onAlloc(signal)},
		{append(read, write...), "allocation/{alloc}/gc", a.onAlloc(a.collect)},
		{append(read, write...), "gc", func(w http.ResponseWriter, r *http.Request) error { return a.collect(w, r, nil) }},
		{write, "gpu/{gpu}/restore", a.restoreGPU},
		{read, "metadata", a.readMeta},
		{write, "metadata", a.applyMeta},
	} {
		for _, method := range route.methods {
			mux.Handle(method+" /v1/client/"+route.path, route.handler)
		}
	}
	return mux
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A tenant's bytes must never run in a browser that holds someone else's token.
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if err := h(w, r); err != nil {
		http.Error(w, err.Error(), httperr.Status(err))
	}
}

type allocHandler func(http.ResponseWriter, *http.Request, *runner.Alloc) error

func (a *api) onAlloc(next allocHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, _ := model.ParseID(r.PathValue("alloc")) // no allocation has the zero ID
		alloc := a.node.Alloc(id)
		if alloc == nil {
			return refusal.NotFound.Errorf("this node has no allocation %.64q", r.PathValue("alloc"))
		}
		return next(w, r, alloc)
	}
}

func (a *api) onFiles(next allocHandler) handler {
	return a.onAlloc(func(w http.ResponseWriter, r *http.Request, alloc *runner.Alloc) error {
		if alloc.View().Collected {
			return refusal.NotFound.Errorf("the files of allocation %s have been garbage collected", alloc.ID())
		}
		return next(w, r, alloc)
	})
}

func respond[T any](w http.ResponseWriter, body T, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // the caller has gone
	}
	return err
}

// decode reads the request's body, which may be empty.
func decode[T any](w http.ResponseWriter, r *http.Request) (body T, err error) {
	err = json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body)
	if err != nil && !errors.Is(err, io.EOF) {
		return body, refusal.Invalid.Errorf("reading the request: %w", err)
	}
	return body, nil
}
