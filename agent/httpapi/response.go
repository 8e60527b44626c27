package httpapi

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"drover/internal/wire/httperr"
)

const (
	// writeTimeout is how long a reader of a long answer may take no bytes.
	writeTimeout = 30 * time.Second
	// statusAbandoned marks a failure to write to the caller, which is not worth a log line. It is never sent.
	statusAbandoned = 499
)

var (
	compact = jsonv1.DefaultOptionsV1()
	pretty  = json.JoinOptions(compact, jsontext.WithIndent("    "))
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

// impatient drops a reader that stops reading, which would otherwise pin a snapshot for ever.
type impatient struct{ w *response }

func (i impatient) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 64<<10) { // or a slow reader of one long write would count as stopped
		_ = http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(writeTimeout)) // or there is just no timeout
		n, err := i.w.Write(part)
		if written += n; err != nil {
			return written, httperr.Errorf(statusAbandoned, "%w", err)
		}
	}
	return written, nil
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
	body = append(body, '\n')
	c.w.Header().Set("Content-Type", "application/json")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(status)
	_, err = impatient{c.w}.Write(body)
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
