// Package httperr chooses the HTTP status that answers an error, alike on
// servers, on nodes and in the console.
package httperr

import (
	"errors"
	"fmt"
	"net/http"

	"drover/internal/refusal"
)

type failure struct {
	error
	status int
}

// Errorf returns an error that is answered with status.
func Errorf(status int, format string, args ...any) error {
	return failure{fmt.Errorf(format, args...), status}
}

// Unforeseen reports whether err is neither a refusal nor from Errorf.
func Unforeseen(err error) bool {
	_, chosen := errors.AsType[failure](err)
	return err != nil && !chosen && refusal.KindOf(err) == refusal.None
}

var statuses = [...]int{
	refusal.None:     http.StatusInternalServerError,
	refusal.Invalid:  http.StatusBadRequest,
	refusal.NotFound: http.StatusNotFound,
	refusal.Conflict: http.StatusConflict,
	refusal.Denied:   http.StatusForbidden,
}

// Status returns the status that err was made with, or else that of its kind of refusal.
func Status(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return f.status
	}
	return statuses[refusal.KindOf(err)]
}

// Write answers with err's status and text. Unlike http.Error, it adds no newline.
func Write(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(Status(err))
	fmt.Fprint(w, err)
}
