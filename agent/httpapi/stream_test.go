package httpapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/agent/httpapi/events"
)

type frame struct {
	Index  uint64
	Events []api.Event
	Error  string
}

// subscribe returns a function that reads the stream's next line, other than a heartbeat.
func (a *agent) subscribe(query string) func() frame {
	resp, err := a.open("GET /v1/event/stream?"+query, nil)
	must(a.t, err)
	a.t.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewReader(resp.Body)
	return func() (f frame) {
		a.t.Helper()
		for range 6 {
			line, err := lines.ReadBytes('\n')
			must(a.t, err)
			if must(a.t, json.Unmarshal(line, &f)); f.Index != 0 || f.Error != "" {
				return f
			}
		}
		a.t.Fatal("no event came")
		return f
	}
}

// take describes the events of the next lines, until it has count.
func take(next func() frame, count int) (told []string) {
	for len(told) < count {
		for _, e := range next().Events {
			told = append(told, fmt.Sprint(e.Topic, " ", e.Type))
		}
	}
	return told
}

func TestEventsOfAJobAndANode(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	ofJob, ofNodes := a.subscribe("topic=*:web"), a.subscribe("topic=Node&topic=NodePool:gpu")
	node := a.simulate(1)[0]
	a.ok("PUT /v1/namespace/zoo", nil)
	a.run("zoo", job("web", 1))
	a.run("default", job("web2", 1))
	web := job("web", 1)
	web.Update = &api.UpdateStrategy{HealthCheck: new("manual")} // so no verdict comes in between
	first := a.run("default", web)
	a.ok("DELETE /v1/job/web?purge=true", nil)
	equal(t, "events of the job", take(ofJob, 12), []string{
		"Job JobRegistered", "Evaluation JobRegistered",
		"Job PlanResult", "Evaluation EvaluationUpdated", "Deployment PlanResult", "Allocation PlanResult",
		"Allocation AllocationUpdated",
		"Job JobDeregistered", "Evaluation JobDeregistered", "Deployment DeploymentStatusUpdate", "Allocation PlanResult",
		"Allocation AllocationUpdated",
	})

	a.ok("PUT /v1/node/"+node+"/eligibility", api.NodeUpdateEligibilityRequest{Eligibility: "ineligible"})
	a.ok("PUT /v1/node/pool/other", "{}")
	a.ok("PUT /v1/node/pool/gpu", "{}")
	a.ok("PUT /v1/node/"+node+"/purge", nil)
	equal(t, "events of the cluster", take(ofNodes, 4), []string{
		"Node NodeRegistration", "Node NodeEligibility", "NodePool NodePoolUpserted", "Node NodeDeregistration",
	})

	// A late reader sees the job as it was then.
	old := a.subscribe(fmt.Sprint("topic=Job&index=", first.Index))()
	was, err := old.Events[0].Job()
	must(t, err)
	equal(t, "replayed job", fmt.Sprint(old.Index, " ", *was.ID, " ", *was.Status), fmt.Sprint(first.Index, " web pending"))
}

func TestStreamsNeverSkip(t *testing.T) {
	t.Parallel()
	a := start(t, Config{Events: events.NewBuffer(3)})
	var indexes []string
	for i := range 5 {
		indexes = append(indexes, a.ok(fmt.Sprint("PUT /v1/node/pool/p", i), "{}").index())
	}
	a.call("GET /v1/event/stream?index="+indexes[1], nil).want(410, "has left the event buffer, which starts at "+indexes[2])
	equal(t, "first event without an index", a.subscribe("")().Events[0].Key, "p2")

	next := a.subscribe("index=" + indexes[3])
	a.ok("PUT /v1/node/pool/p5", "{}")
	for _, want := range []string{"p3", "p4", "p5"} {
		equal(t, "key", next().Events[0].Key, want)
	}
	a.ok("PUT /v1/operator/snapshot", a.get("/v1/operator/snapshot").body)
	equal(t, "last frame", next().Error, events.ErrRestored.Error())
	a.call("GET /v1/event/stream?index="+indexes[4], nil).want(410, "has left the event buffer")
}
