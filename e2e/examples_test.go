package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func example(t testing.TB, name string) string {
	path, err := filepath.Abs("../examples/" + name + ".nomad.hcl")
	check(t, err)
	return path
}

func TestTheGreeterExampleIsUpdatedThroughACanary(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	pages := func(tag string, n int) (all string) {
		for _, s := range await(a, "/v1/service/greeter?tag="+tag, func(found []api.ServiceRegistration) bool { return len(found) == n }) {
			resp, err := http.Get(fmt.Sprintf("http://%s:%d/", s.Address, s.Port))
			check(t, err)
			page, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			check(t, err)
			all += string(page)
		}
		return all
	}
	a.cli("var", "put", "nomad/jobs/greeter", "greeting=Ahoy")
	a.cli("job", "run", example(t, "greeter"))
	a.cli("job", "run", "-detach", "-var", "release=2", example(t, "greeter"))
	shows(t, pages("canary", 1)+pages("live", 2), `\AAhoy from release 2\n(Ahoy from release 1\n){2}\z`)

	await(a, "/v1/job/greeter/deployment", func(d api.Deployment) bool { return d.TaskGroups["web"].HealthyAllocs == 1 })
	a.cli("job", "promote", "greeter")
	shows(t, pages("live", 2), `\A(Ahoy from release 2\n){2}\z`)
}

func TestTheBatchExamplesDoWhatTheySay(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	for _, name := range []string{"pipeline", "nightly", "count-words"} {
		a.cli("job", "run", "-detach", example(t, name))
	}
	a.cli("job", "periodic", "force", "-detach", "nightly")
	a.cli("job", "dispatch", "-detach", "-meta", "title=Hamlet", "count-words", writeFile(t, a.dir, "text", "to be or not to be"))
	await(a, "/v1/jobs?filter=Status==dead", func(done []api.JobListStub) bool { return len(done) == 3 })

	shows(t, a.cli("alloc", "logs", "-job", "pipeline", "report"), `^19 numbers have a 7$`)
	shows(t, a.cli("alloc", "logs", "-job", "nightly/periodic"), `% /$`)
	shows(t, a.cli("alloc", "logs", "-job", "count-words/dispatch"), `^Hamlet has 6 words$`)
}

func TestTheExamplesThatNeedDockerOrGPUsAreValid(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	for _, name := range []string{"docker/cache.nomad.hcl", "torchrun.hcl"} {
		path, err := filepath.Abs("../examples/" + name)
		check(t, err)
		shows(t, a.cli("job", "validate", path), `successful`)
	}
}

func TestJobRunSaysWhatATemplateLacks(t *testing.T) {
	t.Parallel()
	a := startSolo(t, "")
	run := a.background("job", "run", job{name: "needy", inGroup: `update { min_healthy_time = "100ms" }`, inTask: `template {
  destination = "local/key"
  data        = "{{ (nomadVar \"nomad/jobs/needy\").key }}"
}`}.file(a))
	run.awaitOutput(`Task "t" waits for its templates. Missing: variable nomad/jobs/needy`)
	a.cli("var", "put", "nomad/jobs/needy", "key=value")
	run.exitsWith(0)
}
