package ui

import (
	"cmp"
	"net/http"

	"drover/internal/wire/httperr"
)

// invalidf refuses what the visitor typed.
func invalidf(format string, args ...any) error {
	return httperr.Errorf(http.StatusBadRequest, format, args...)
}

func denied(err error) bool { return httperr.Status(err) == http.StatusForbidden }

// optional drops the error of a part of a page that the visitor may not see, or that is gone.
func optional(err error) error {
	if denied(err) || httperr.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// missing words the API's "not found" with what was looked for.
func missing(err error, format string, args ...any) error {
	if httperr.Status(err) == http.StatusNotFound {
		return httperr.Errorf(http.StatusNotFound, format, args...)
	}
	return err
}

// trouble is what the error page says.
type trouble struct{ Title, Advice, Message string }

var troubles = map[int]trouble{
	http.StatusBadRequest:         {Title: "That did not work", Advice: "Go back, correct it and try again."},
	http.StatusForbidden:          {Title: "Not allowed", Advice: "Ask an admin of the namespace for the right, or sign in with another token."},
	http.StatusNotFound:           {Title: "Not found", Advice: "It may have been deleted, moved or garbage collected. Press / to search for it."},
	http.StatusConflict:           {Title: "That did not work", Advice: "Go back, reload the page and try again."},
	http.StatusTooManyRequests:    {Title: "Too many requests", Advice: "Wait a moment and try again."},
	http.StatusServiceUnavailable: {Title: "The cluster cannot answer", Advice: "The servers may be electing a leader. Try again in a moment."},
}

func (v *visit) fail(err error) {
	// A form that timed out has an ended context too, and silence would tell its sender that all went well.
	ended := v.r.Context().Err() != nil
	if ended && v.r.Method == http.MethodGet {
		return
	}
	if httperr.Unforeseen(err) && !ended {
		v.config.Logger.Error("console page failed", "path", v.r.URL.Path, "error", err)
	}
	status := httperr.Status(err)
	t := cmp.Or(troubles[status], trouble{Title: "Something went wrong", Advice: "The agent's log may say more."})
	t.Message = err.Error()
	v.title, v.live = t.Title, false
	if v.scripted() || v.render(status, "trouble", t) != nil {
		http.Error(v.w, t.Message, status)
	}
}
