package events

import (
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
)

func TestServiceEventsFollowTheCatalogue(t *testing.T) {
	job := &model.Job{JobKey: model.JobKey{Namespace: model.DefaultNamespace, ID: "shop"}}
	offering := func(passing bool, stop model.StopReason) *model.Allocation {
		return &model.Allocation{
			Job: job, Group: new(model.Group), Status: model.AllocRunning, Stop: stop, Services: []model.Instance{{Name: "web", Passing: passing}},
		}
	}
	up, failing, stopped := offering(true, model.NotStopped), offering(false, model.NotStopped), offering(true, model.StopByUser)
	changes := []state.Change[model.Allocation]{{New: up}, {Old: up, New: up}, {Old: up, New: failing}, {Old: failing, New: up}, {Old: up, New: stopped}}
	var told []string
	for e := range (Batch{Entries: []*state.Changes{{Allocs: changes}}, State: state.New().Snapshot()}).Events(nil) {
		if e.Topic != api.TopicService {
			continue
		}
		if err := e.Render(); err != nil || e.Payload.Service.ServiceName != "web" || !slices.Equal(e.FilterKeys, []string{"shop", "web"}) {
			t.Errorf("%+v: %v", e, err)
		}
		told = append(told, e.Type)
	}
	if want := []string{"ServiceRegistration", "ServiceDeregistration", "ServiceRegistration", "ServiceDeregistration"}; !slices.Equal(told, want) {
		t.Errorf("got %v, want %v", told, want)
	}
}
