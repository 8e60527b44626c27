package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
	"drover/internal/state"
	"drover/internal/wire/rest"
)

// offer reports an allocation's services as its node would.
func (a *agent) offer(alloc string, instances ...model.Instance) {
	a.t.Helper()
	id, err := model.ParseID(alloc)
	must(a.t, err)
	was := a.server.State().Snapshot().Alloc(id)
	update := model.AllocUpdate{ID: id, Status: was.Status, Ready: true, Tasks: was.Tasks, Services: instances}
	_, err = a.server.Apply(a.t.Context(), 0, &state.ReportAllocs{Reports: []state.Report{{Node: was.Node, Updates: []model.AllocUpdate{update}}}})
	must(a.t, err)
}

func (v *victim) serviceProbes() []probe {
	const in = "?namespace=eng/ml2"
	v.root.offer(v.ids["ALLOC"], model.Instance{Name: "zzservice", Tags: []string{"zztag"}, Passing: true})
	return []probe{
		{request: "GET /v1/services" + in},
		{request: "GET /v1/service/zzservice" + in},
		{request: "GET /v1/job/zzjob/services" + in},
		{request: "DELETE /v1/service/zzservice/_nomad-task-$ALLOC-group-main-zzservice-0" + in},
	}
}

func TestCatalogue(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.simulate(1)
	a.run("default", job("web", 3))
	allocs := a.ids("/v1/job/web/allocations")
	for i, alloc := range allocs {
		a.offer(alloc, model.Instance{Name: "web", Port: i, Tags: []string{fmt.Sprint("t", i)}, Passing: i < 2})
	}
	ports := func(r answer) (all []int) {
		for _, instance := range parse[[]rest.Registration](r) {
			all = append(all, instance.Port)
		}
		return all
	}
	for path, want := range map[string][]int{
		"service/web": {0, 1}, "service/web?passing=false": {0, 1, 2}, "service/web?tag=t1": {1}, "service/web?per_page=1": {0},
		"service/none": nil, "service/web?namespace=none": nil, "service/web?namespace=*": {0, 1},
		"service/web?choose=1|k&filter=" + url.QueryEscape("Port == 1"): {1},
		"job/web/services": {0, 1}, "allocation/" + allocs[1] + "/services": {1},
	} {
		equal(t, path, ports(a.get("/v1/"+path)), want)
	}
	equal(t, "tags", parse[[]api.ServiceRegistrationListStub](a.get("/v1/services"))[0].Services[0].Tags, []string{"t0", "t1"})
	a.call("GET /v1/service/web?choose=x", nil).want(http.StatusBadRequest, "COUNT|KEY")

	before := a.get("/v1/service/web").index()
	a.offer(allocs[2], model.Instance{Name: "web", Port: 2, Tags: []string{"t2"}}, model.Instance{Name: "other"})
	equal(t, "the index after another service changed", a.get("/v1/service/web").index(), before)

	waiting := a.later("GET /v1/service/web?index=" + before)
	a.ok("PUT /v1/allocation/"+allocs[0]+"/stop", nil)
	equal(t, "after a stop", ports(<-waiting), []int{1})

	remove := "DELETE /v1/service/web/" + a.ids("/v1/service/web")[0]
	a.ok(remove, nil)
	equal(t, "after a delete", ports(a.get("/v1/service/web")), nil)
	a.call(remove, nil).want(http.StatusNotFound, "not found")

	waiting = a.later("GET /v1/service/web?passing=false&index=" + a.get("/v1/service/web").index())
	a.ok("DELETE /v1/job/web", nil)
	equal(t, "after the job stopped", ports(<-waiting), nil)
}
