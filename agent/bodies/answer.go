package bodies

import (
	"io"
	"net/http"
	"slices"
	"time"

	"drover/internal/wire/httperr"
)

const (
	// writeTimeout is how long a reader of a long answer may take no bytes.
	writeTimeout = 30 * time.Second
	// StatusAbandoned marks a failure to write to the caller, which is not worth a log line. It is never sent.
	StatusAbandoned = 499
)

// Impatient writes an answer, and drops a reader that stops reading, which would otherwise pin its memory for ever.
func Impatient(w http.ResponseWriter) io.Writer { return impatient{w} }

type impatient struct{ w http.ResponseWriter }

func (i impatient) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 64<<10) { // or a slow reader of one long write would count as stopped
		_ = http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(writeTimeout)) // or there is just no timeout
		n, err := i.w.Write(part)
		if written += n; err != nil {
			return written, httperr.Errorf(StatusAbandoned, "%w", err)
		}
	}
	return written, nil
}
