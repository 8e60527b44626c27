package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

// eventFrame is one line of the event stream.
type eventFrame struct {
	Index  uint64
	Events []api.Event
	Error  string
}

// subscribe opens the event stream. Nothing is read from it until the decoder is used.
func (a *agent) subscribe(query string) *json.Decoder {
	a.t.Helper()
	response, err := httpClient.Get(a.url() + "/v1/event/stream?" + query)
	check(a.t, err)
	a.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		a.t.Fatalf("the event stream answered %s", response.Status)
	}
	return json.NewDecoder(response.Body)
}

// registrations reads until a job of that name is registered, and returns the names so far and the last index.
func registrations(t testing.TB, stream *json.Decoder, last string) (names []string, index uint64) {
	t.Helper()
	for !slices.Contains(names, last) {
		var frame eventFrame
		if err := stream.Decode(&frame); err != nil || frame.Error != "" {
			t.Fatalf("after %v the stream ended: %v %s", names, err, frame.Error)
		}
		for _, event := range frame.Events {
			if event.Type == "JobRegistered" {
				names, index = append(names, event.Key), frame.Index
			}
		}
	}
	return names, index
}

func TestEventStreamResumesAcrossALeaderChange(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "")
	leader, followers := c.awaitLeader()
	fromLeader, fromFollower := leader.subscribe("topic=Job"), followers[0].subscribe("topic=Job")
	check(t, leader.register("seen", 1))
	_, index := registrations(t, fromLeader, "seen")
	check(t, leader.register("unread", 1))

	leader.kill()
	next, _ := c.awaitLeader()
	check(t, next.register("missed", 1))
	resumed := followers[1].subscribe(fmt.Sprintf("topic=Job&index=%d", index+1))
	check(t, next.register("live", 1))

	all := []string{"seen", "unread", "missed", "live"}
	if got, _ := registrations(t, fromFollower, "live"); !slices.Equal(got, all) {
		t.Errorf("the follower's stream had %v", got)
	}
	if got, _ := registrations(t, resumed, "live"); !slices.Equal(got, all[1:]) {
		t.Errorf("the resumed stream had %v", got)
	}
}

func TestReaderThatNeverReadsIsDroppedAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	server := startAgent(t, "server", noACL+withServer+"server { event_buffer_size = 20 }")
	stalled := server.subscribe("topic=Job")

	// These are many times what the sockets between the two can hold.
	const writes = 100
	for i := range writes {
		task := api.NewTask("t", "raw_exec").SetConfig("command", "/bin/true").SetMeta("padding", strings.Repeat("x", 200<<10))
		big := api.NewServiceJob(fmt.Sprint("big", i), "big", "global", 50).AddTaskGroup(api.NewTaskGroup("g", 0).AddTask(task))
		_, err := server.call(http.MethodPut, "/v1/jobs", api.JobRegisterRequest{Job: big}, nil)
		check(t, err)
	}

	for frame := (eventFrame{}); ; {
		switch err := stalled.Decode(&frame); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return // on a slow machine, the server has hung up by now
		case err != nil || frame.Error != "":
			shows(t, fmt.Sprint(frame.Error, err), "has left the event buffer")
			return
		case len(frame.Events) > 0 && frame.Events[0].Key == fmt.Sprint("big", writes-1):
			t.Fatal("the server kept every event for a reader that did not read")
		}
	}
}
