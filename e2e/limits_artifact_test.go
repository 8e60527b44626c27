package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestLimitsOnArtifacts(t *testing.T) {
	t.Parallel()
	need(t, "git")
	const small = `http_max_size = "5MB", decompression_size_limit = "10MB"`
	a, served := startCapped(t, withClient+"client { artifact { "+small+" } }"), tempDir(t)
	hasty := startCapped(t, withClient+`client { artifact { http_read_timeout = "1s", git_timeout = "1s" } }`)
	spawn(t, "making the artifacts", a.command("sh", "-ec", `cd `+served+`
		truncate -s 600M zeros; tar cf - zeros | gzip -1 >zeros.tgz; gzip -1 -k zeros
		mkdir many; (cd many; seq 4097 | xargs touch); tar czf many.tgz many
		git init -q site; cd site; truncate -s 11M page; git add .
		git -c user.name=test -c user.email=test@example.com commit -qm page; git update-server-info`)).exitsWith(0)
	// Just the headers, which ask for windows of 3 and 2 GiB.
	writeFile(t, served, "wide.xz", "\xfd\x37\x7a\x58\x5a\x00\x00\x01\x69\x22\xde\x36\x02\x00\x21\x01\x27\x00\x00\x00\xb0\xb0\x72\xeb")
	writeFile(t, served, "wide.tzst", "\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00")
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(served)))
	routes.HandleFunc("/endless", serveEndlessly)
	routes.HandleFunc("/silent/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	for i, test := range []struct {
		client       *agent
		source, want string
	}{
		{a, "%s/zeros", "limit of 5.0 MB"},
		{a, "%s/endless", "limit of 5.0 MB"},
		{a, "%s/zeros.tgz", "limit of 10 MB"},
		{a, "%s/zeros.gz", "limit of 10 MB"},
		{a, "git::%s/site/.git", "limit of 10 MB"},
		{a, "%s/many.tgz", "limit of 4096 files"},
		{a, "%s/wide.xz", "limit of 512 MiB"},
		{a, "%s/wide.tzst", "limit of 512 MiB"},
		{hasty, "%s/silent/file", "limit of 1s"},
		{hasty, "git::%s/silent/.git", "limit of 1s"},
	} {
		test.client.failsWith(job{name: fmt.Sprint("j", i), inTask: fmt.Sprintf(`artifact { source = "`+test.source+`" }`, server.URL)}, test.want)
	}
}
