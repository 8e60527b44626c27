package ui

import (
	"cmp"
	"net/http"
	"path"
	"strings"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/httperr"
)

// nomadLinks are the addresses of Nomad's interface, which its CLI prints and people have saved.
func nomadLinks() []page {
	return []page{
		act("GET /ui/jobs/run", goTo("/ui/run", "")),
		act("GET /ui/jobs/{job...}", followJobLink),
		act("GET /ui/allocations/{rest...}", followIDLink(allocURL, "/ui/allocations")),
		act("GET /ui/clients", goTo("/ui/nodes", "")),
		act("GET /ui/clients/{rest...}", followIDLink(nodeURL, "/ui/nodes")),
		act("GET /ui/evaluations", followEvalLink),
		act("GET /ui/servers/", goTo(home, "The console has no page for servers. Use: drover server members")),
		act("GET /ui/variables/", goTo(home, "The console has no page for variables. Use: drover var list")),
	}
}

func goTo(address, message string) func(*visit) (done, error) {
	return func(*visit) (done, error) { return done{address, message}, nil }
}

func followIDLink(one func(id string) string, all string) func(*visit) (done, error) {
	return func(v *visit) (done, error) {
		if id, _, _ := strings.Cut(v.r.PathValue("rest"), "/"); id != "" {
			return done{to: one(id)}, nil
		}
		return done{to: all}, nil
	}
}

// followJobLink reads ID?namespace=NAME, or ID@NAME with perhaps a tab after it, which looks like more of the name.
func followJobLink(v *visit) (done, error) {
	job := jobRef{cmp.Or(v.param("namespace"), api.DefaultNamespace), v.r.PathValue("job")}
	if job.ID == "" {
		return done{to: "/ui/jobs"}, nil
	}
	if i := strings.LastIndex(job.ID, "@"); i > 0 {
		job = jobRef{job.ID[i+1:], job.ID[:i]}
		if strings.Contains(job.Namespace, "/") && httperr.Status(v.get(job.api("/summary"), nil)) == http.StatusNotFound {
			if outer := (jobRef{path.Dir(job.Namespace), job.ID}); v.get(outer.api("/summary"), nil) == nil {
				job = outer
			}
		}
	}
	return done{to: job.URL("")}, nil
}

func followEvalLink(v *visit) (done, error) {
	id := v.param("currentEval")
	if id == "" {
		return done{to: "/ui/jobs"}, nil
	}
	var eval api.Evaluation
	err := v.get(at("/v1/evaluation/%s", id), &eval)
	return done{to: jobURL(eval.Namespace, eval.JobID)}, err
}
