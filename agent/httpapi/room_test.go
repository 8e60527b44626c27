package httpapi

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"drover/agent/bodies"
	"drover/namespace"
)

func TestOnlyAnAnswerThatHasNotBegunIsRefusedRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(Handler)
		hold := func(bytes, status int, wait time.Duration, want error) *call {
			t.Helper()
			w, began := &response{ResponseWriter: httptest.NewRecorder(), status: status}, time.Now()
			c := &call{Handler: h, w: w, ctx: t.Context(), tenant: namespace.Chain{namespace.Default()}}
			if err := c.WillHold(bytes); !errors.Is(err, want) || time.Since(began) != wait {
				t.Fatalf("%d bytes with the status %d waited %v, want %v: %v", bytes, status, time.Since(began), wait, err)
			}
			return c
		}
		time.AfterFunc(time.Hour, hold(1<<30, 0, 0, nil).endAnswer)
		hold(bodies.Small, 0, 0, nil)
		hold(bodies.Small+1, 0, bodies.Patience, bodies.ErrNoRoom)
		hold(bodies.Small+1, http.StatusOK, time.Hour-bodies.Patience, nil)
	})
}
