package template

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"drover/internal/pause"
)

// A query that blocks holds one of the few hundred streams that the node has for all
// its templates. Past these numbers a watch polls, so no task keeps another's waiting.
const maxTaskBlocking, maxNodeBlocking = 64, 384

var nodeBlocking = make(slots, maxNodeBlocking)

type slots chan struct{}

// take never waits.
func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) free() { <-s }

// query reads from the servers' API. What does not exist is the zero T.
func query[T any](e *execution, label, path string, params url.Values) T {
	m, address, index := e.Manager, url.URL{Scheme: "http", Host: "localhost", Path: path, RawQuery: params.Encode()}, uint64(0)
	from := func(ctx context.Context) (data []byte, err error) {
		data, index, err = m.await(ctx, address.String(), index)
		return data, err
	}
	return read(e, label, address.String(), from, func(data []byte) (value T, err error) {
		err = json.Unmarshal(data, &value)
		return value, err
	})
}

// await makes one query once its subject may have passed index.
func (m *Manager) await(ctx context.Context, address string, index uint64) ([]byte, uint64, error) {
	if index == 0 {
		return m.ask(ctx, address, 0)
	}
	if m.blocking.take() {
		if nodeBlocking.take() {
			defer m.blocking.free()
			defer nodeBlocking.free()
			return m.ask(ctx, address, index)
		}
		m.blocking.free()
	}
	pause.For(ctx, min(cmp.Or(m.config.BlockQueryWait, queryPoll), queryPoll))
	return m.ask(ctx, address, 0)
}

// ask makes one query, which blocks until its subject passes index.
func (m *Manager) ask(ctx context.Context, address string, index uint64) ([]byte, uint64, error) {
	wait := cmp.Or(m.config.BlockQueryWait, 5*time.Minute)
	ctx, cancel := context.WithTimeout(ctx, wait+time.Minute)
	defer cancel()
	token, err := m.task.Token(ctx)
	if err != nil {
		return nil, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s&index=%d&wait=%dms", address, index, wait.Milliseconds()), nil)
	if err != nil {
		return nil, 0, err
	}
	request.Header.Set("X-Nomad-Token", token)
	response, err := m.task.API.RoundTrip(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	data, err := readAtMost(response.Body, maxValue)
	if err != nil {
		return nil, 0, err
	}
	index, err = strconv.ParseUint(response.Header.Get("X-Nomad-Index"), 10, 64)
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		return data, index, nil
	case err == nil && response.StatusCode == http.StatusNotFound:
		return nil, index, nil
	}
	return nil, 0, fmt.Errorf("%d %.200s", response.StatusCode, strings.TrimSpace(string(data)))
}
