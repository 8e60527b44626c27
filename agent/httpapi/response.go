package httpapi

import (
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"drover/agent/bodies"
	"drover/internal/wire/httperr"
)

var (
	compact = jsonv1.DefaultOptionsV1()
	pretty  = json.JoinOptions(compact, jsontext.WithIndent("    "))
)

// Nearly every answer has these headers, so they share their values.
var (
	noSniff     = []string{"nosniff"}
	jsonType    = []string{"application/json"}
	leaderKnown = []string{"true"}
	noStaleness = []string{"0"}
)

// nothing is the answer of an endpoint that sends no body.
type nothing struct{}

// response remembers the status that was sent.
type response struct {
	http.ResponseWriter
	status int
	slot   *slot // held until the first write, since a client may be slow to read
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	w.releaseSlot()
	if w.status == 0 {
		w.status = http.StatusOK
	}
	return w.ResponseWriter.Write(p)
}

func (w *response) setIndex(index uint64) {
	w.Header().Set("X-Nomad-Index", strconv.FormatUint(index, 10))
}

func (c *call) encoding() json.Options {
	if c.params.flag("pretty") {
		return pretty
	}
	return compact
}

func (c *call) reply(value any) error { return c.replyWith(http.StatusOK, value) }

func (c *call) replyWith(status int, value any) error {
	encoding := c.encoding()
	if _, silent := value.(nothing); silent || c.params.err != nil {
		return c.params.err
	}
	body, err := json.Marshal(value, encoding)
	if err != nil {
		return err
	}
	if err := c.willSend(len(body)); err != nil {
		return err
	}
	c.w.Header()["Content-Type"] = jsonType
	c.w.WriteHeader(status)
	_, err = bodies.Impatient(c.w).Write(append(body, '\n'))
	return err
}

func unavailablef(format string, args ...any) error {
	return httperr.Errorf(http.StatusServiceUnavailable, format, args...)
}

func (c *call) fail(err error) {
	if httperr.Status(err) == http.StatusInternalServerError && c.ctx.Err() == nil {
		c.config.Logger.Error("request failed", "method", c.r.Method, "path", c.r.URL.Path, "error", err)
	}
	if c.w.status != 0 {
		panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
	}
	httperr.Write(c.w, err)
}
