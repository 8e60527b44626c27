package httpapi

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/hashicorp/nomad/api/contexts"
)

// populated has jobs web2, web and db in namespace zoo, and web and a.b in default, of three allocations each.
func populated(t *testing.T) (a *agent, nodes []string) {
	a = start(t, Config{})
	nodes = a.simulate(3)
	a.ok("PUT /v1/namespace/zoo", nil)
	for _, name := range []string{"zoo/web2", "zoo/web", "zoo/db", "default/web", "default/a.b"} {
		namespace, id, _ := strings.Cut(name, "/")
		j := job(id, 3)
		j.Meta = map[string]string{"tier": id[:1]}
		a.run(namespace, j)
	}
	return a, nodes
}

func TestPagesAddUpToTheList(t *testing.T) {
	t.Parallel()
	a, nodes := populated(t)
	for path, length := range map[string]int{
		"/v1/jobs?namespace=*":                                  5,
		"/v1/jobs?namespace=zoo":                                3,
		"/v1/jobs?namespace=*&prefix=web":                       3,
		"/v1/allocations?namespace=*":                           15,
		"/v1/allocations?namespace=zoo":                         9,
		"/v1/allocations?namespace=*&filter=Job.Meta.tier+==+w": 9,
		"/v1/job/web/allocations?":                              3,
		"/v1/evaluations?namespace=*":                           5,
		"/v1/evaluations?namespace=*&reverse=true":              5,
		"/v1/nodes?":      len(nodes),
		"/v1/namespaces?": 2,
		"/v1/node/pools?": 2,
	} {
		whole := a.ids(path)
		equal(t, "length of "+path, len(whole), length)
		for size, number := range map[string]int{"1": 1, "2": 2} {
			var paged []string
			pages := 0
			for token := ""; (pages == 0 || token != "") && pages <= length; pages++ {
				page := a.get(path + "&per_page=" + size + "&next_token=" + url.QueryEscape(token))
				paged, token = append(paged, idsOf(page)...), page.header.Get("X-Nomad-NextToken")
			}
			equal(t, path+" in pages of "+size, paged, whole)
			equal(t, "pages of "+path, pages, (length+number-1)/number)
		}
	}
	backwards := a.ids("/v1/evaluations?namespace=*&reverse=true")
	slices.Reverse(backwards)
	equal(t, "evaluations reversed twice", backwards, a.ids("/v1/evaluations?namespace=*"))
}

func TestPrefixesAndFilters(t *testing.T) {
	t.Parallel()
	a, nodes := populated(t)
	alloc, eval := a.ids("/v1/allocations")[0], a.ids("/v1/evaluations")[0]
	filter := func(expression string) string { return "&filter=" + url.QueryEscape(expression) }
	for path, want := range map[string][]string{
		"/v1/jobs?namespace=zoo&prefix=web":                 {"web", "web2"},
		"/v1/namespaces?prefix=z":                           {"zoo"},
		"/v1/allocations?prefix=" + alloc[:11]:              {alloc},
		"/v1/allocations?prefix=" + alloc:                   {alloc},
		"/v1/allocations?namespace=zoo&prefix=" + alloc[:8]: {},
		"/v1/allocations?prefix=web":                        {},
		"/v1/evaluations?prefix=" + eval[:9]:                {eval},
		"/v1/evaluations?reverse=true&prefix=" + eval[:8]:   {eval},
		"/v1/nodes?prefix=" + strings.ToUpper(nodes[1][:7]): {nodes[1]},

		"/v1/jobs?namespace=zoo" + filter(`Meta.tier == "d"`):                              {"db"},
		"/v1/jobs?" + filter(`ParentID == "" and ParameterizedJob is nil`):                 {"a.b", "web"},
		"/v1/jobs?" + filter(`Periodic is not nil`):                                        {},
		"/v1/jobs?" + filter(`(any TaskGroups as g { g.Count == 3 }) and ID matches "^w"`): {"web"},
		"/v1/nodes?" + filter(`ID == "`+nodes[2]+`" and NodeResources.Cpu.CpuShares != 1`): {nodes[2]},
	} {
		equal(t, path, a.ids(path), want)
	}

	found := parse[api.SearchResponse](a.ok("POST /v1/search?namespace=zoo", api.SearchRequest{Prefix: "web", Context: contexts.All}))
	equal(t, "jobs found", found.Matches[contexts.Jobs], []string{"web", "web2"})
	found = parse[api.SearchResponse](a.ok("POST /v1/search", api.SearchRequest{Prefix: alloc[:8], Context: contexts.Allocs}))
	equal(t, "allocations found", found.Matches, map[contexts.Context][]string{contexts.Allocs: {alloc}})
}

func TestBlockingQueries(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	node := a.simulate(1)[0]

	missing := a.call("GET /v1/job/web", nil).want(404, "job not found")
	equal(t, "index of an empty table", missing.index(), "1")
	appears, placed := a.later("GET /v1/job/web?index=1"), a.later("GET /v1/node/"+node+"/allocations?index=1")
	a.run("default", job("web", 1))
	(<-appears).want(200, `"ID":"web"`)
	alloc := idsOf(<-placed)[0]

	// Another job's changes leave it waiting, and the end of the wait is no error.
	before := a.get("/v1/job/web/summary")
	blocked := a.later("GET /v1/job/web/summary?index=" + before.index())
	a.run("default", job("other", 1))
	equal(t, "index after the wait", a.get("/v1/job/web/summary?wait=10ms&index="+before.index()).index(), before.index())
	stopped := a.later("GET /v1/allocation/" + alloc + "?index=" + a.get("/v1/allocation/"+alloc).index())
	a.ok("PUT /v1/allocation/"+alloc+"/stop", nil)
	if after := (<-blocked).want(200, ""); after.index() == before.index() {
		t.Errorf("the query ended at its own index, with %s", after.body)
	}
	(<-stopped).want(200, `"DesiredStatus":"stop"`)

	gone := a.later("GET /v1/job/other?index=" + a.get("/v1/job/other").index())
	a.ok("DELETE /v1/job/other?purge=true", nil)
	(<-gone).want(404, "job not found")
}
