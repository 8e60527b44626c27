package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/wire/rest"
)

// repeated joins n copies of a format, each given its number.
func repeated(format string, n int) string {
	var all strings.Builder
	for i := range n {
		fmt.Fprintf(&all, format, i)
	}
	return all.String()
}

func TestLimitsOnPoolsAndSharing(t *testing.T) {
	t.Parallel()
	a := startCapped(t, `server { provider "any" { type = "command", command = ["/bin/echo", "{\"version\": 1}"] } }`)
	for _, name := range named(65) {
		a.accepts(put{"/v1/namespace", api.Namespace{Name: name}})
		a.accepts(put{"/v1/node/pools", api.NodePool{Name: name}})
	}
	machines := func(body string) string { return "machines {\nprovider = \"any\"\n" + body + "\n}" }
	for _, test := range []struct{ body, want string }{
		{fmt.Sprintf("description = %q", x(257)), `description .* 256 bytes`},
		{"dedicated_to = [" + repeated(`"n%d",`, 65) + "]", `at most 64 namespaces`},
		{repeated("require {\nattribute = \"${meta.k}\"\nvalue = \"%d\"\n}\n", 65), `at most 64 require`},
		{fmt.Sprintf("require {\nattribute = \"${meta.k}\"\nvalue = %q\n}", x(1024)), `longer than 1024 bytes`},
		{machines("count = 1\noptions = {" + repeated(`k%d = "v",`, 65) + "}"), `at most 64 options`},
		{machines(fmt.Sprintf("count = 1\noptions = { k = %q }", x(4097))), `at most 4096 bytes`},
		{machines("count = 10001"), `from 0 to 10000`},
		{machines("max = 10001"), `from 0 to 10000`},
		{"price { gpu_hour = 1000001 }", `above 1000000 an hour`},
		{"price {\n" + repeated("discount {\nbelow_priority = 5\nfactor = 0.%d\n}\n", 17) + "}", `at most 16 discounts`},
	} {
		file := writeFile(t, a.dir, "pool.hcl", "node_pool \"p\" {\n"+test.body+"\n}")
		shows(t, a.exits(1, "node", "pool", "apply", file), test.want)
	}
	a.refuses("pool's name", put{"/v1/node/pools", api.NodePool{Name: x(129)}}, `400 .*128`)
	a.refuses("pools of a token", put{"/v1/node/join-tokens", rest.JoinTokenRequest{Pool: "default", OtherPools: named(64)}}, `400 .*64 node pools`)

	a.cli("namespace", "apply", a.namespaceFile("first", "scheduler { dedicated_workers = 1 }"))
	for _, test := range []struct{ body, want string }{
		{"scheduler { weight = 1001 }", `weight of at most 1000`},
		{"scheduler { dedicated_workers = 256 }", `257 dedicated workers, and the limit is 256`},
		{repeated("quota {\nmin_priority = %d\ncpu = 1\n}\n", 65), `at most 64 each`},
		{repeated("guarantee {\npool = \"n%d\"\ncpu = 1\n}\n", 65), `at most 64 each`},
		{"eviction { may_evict = [" + repeated(`"n%d",`, 65) + "] }", `at most 64 each`},
	} {
		shows(t, a.exits(1, "namespace", "apply", a.namespaceFile("second", test.body)), test.want)
	}

	a.cli("namespace", "apply", a.namespaceFile("slow", "scheduler { writes_per_second = 1 }"))
	poll(t, func() error {
		err := a.send(load("slow", "j", 0, small()))
		if statusOf(err) != http.StatusTooManyRequests || !strings.Contains(err.Error(), "1 a second (writes_per_second)") {
			return fmt.Errorf("one more write got %w", err)
		}
		return nil
	})

	a.refuses("usage's rows", put{path: "/v1/usage/series?top=501"}, `400 .*at most 500`)
	a.refuses("search's text", put{"/v1/search/fuzzy", api.FuzzySearchRequest{Text: x(257), Context: "all"}}, `400 .*256`)
	a.refuses("search's words", put{"/v1/search/fuzzy", api.FuzzySearchRequest{Text: repeated("w%d ", 9), Context: "all"}}, `400 .*8 words`)

	for text, want := range map[string]string{"#" + x(1<<20): `1 MiB|1048576`, strings.Repeat("a {", 200_000): `32`} {
		command := []string{binary, "config", "validate", writeFile(t, a.dir, "large.hcl", text)}
		shows(t, spawn(t, "drover", a.command(slices.Concat(a.wrap, command)...)).exitsWith(1), `large.hcl.*(`+want+`)`)
	}
}

func TestLimitsOnTokens(t *testing.T) {
	t.Parallel()
	a := startCapped(t, "")
	links := numbered(65, api.ACLRolePolicyLink{}, func(link *api.ACLRolePolicyLink, name string) { link.Name = name })
	a.refuses("role's links", put{"/v1/acl/role", api.ACLRole{Name: "r", Policies: links}}, `400 .*at most 64`)
	a.refuses("token's links", put{"/v1/acl/token", api.ACLToken{Type: "client", Policies: named(65)}}, `400 .*at most 64`)

	issue, last := put{"/v1/acl/token", api.ACLToken{Type: "management"}}, *a
	for range 32 {
		var token api.ACLToken
		_, err := last.call(http.MethodPut, issue.path, issue.body, &token)
		check(t, err)
		last.token = token.SecretID
	}
	last.refuses("line of tokens", issue, `400 .*at most 32`)
}

func TestLimitsOnAProvidersProgram(t *testing.T) {
	t.Parallel()
	// Each fails to create, so that the servers ask what there is to delete.
	lists := func(resources string) string {
		answer := writeFile(t, tempDir(t), "answer", `{"version": 1, "resources": [`+strings.TrimSuffix(resources, ",")+`]}`)
		return `if grep -q '"action":"create"'; then exit 1; fi; cat ` + answer
	}
	programs := []struct {
		script, timeout, want string
		listing               bool
	}{
		{"yes", "10m", "more than 1 MiB", false},
		{"yes >&2", "10m", "more than 1 MiB", false},
		{"sleep 600", "1s", "timed out after 1s", false},
		{lists(repeated(`{"kind": "disk", "id": "%d"},`, 257)), "10m", "at most 256 resources", true},
		{lists(`{"kind": "disk", "id": "` + x(1024) + `"}`), "10m", "at most 1024 bytes", true},
	}
	var config string
	for i, p := range programs {
		config += fmt.Sprintf("provider \"p%d\" {\ntype = \"command\"\ntimeout = %q\ncommand = [\"/bin/sh\", \"-c\", %q]\n}\n", i, p.timeout, p.script)
	}
	a := startCapped(t, "server {\n"+config+"}")
	for i, p := range programs {
		file := writeFile(t, a.dir, "pool.hcl", fmt.Sprintf("node_pool \"p%d\" {\nmachines {\nprovider = \"p%[1]d\"\ncount = 1\n}\n}", i))
		if !p.listing {
			shows(t, a.exits(1, "node", "pool", "apply", file), p.want)
			continue
		}
		a.cli("node", "pool", "apply", "-detach", file)
		await(a, fmt.Sprintf("/v1/node/pool/p%d/machines", i), func(all []*rest.Machine) bool {
			return len(all) > 0 && strings.Contains(all[0].LastError, p.want)
		})
	}
}

// The provider never finishes making a machine, so each call stays in flight.
func TestLimitsOnAPoolsCalls(t *testing.T) {
	t.Parallel()
	calls := tempDir(t)
	script := `if grep -q '"action":"create"'; then mktemp -p ` + calls + `; exec sleep 600; fi; echo '{"version": 1}'`
	a := startCapped(t, fmt.Sprintf(`server { provider "p" { type = "command", command = ["/bin/sh", "-c", %q] } }`, script))
	a.cli("node", "pool", "apply", "-detach", writeFile(t, a.dir, "pool.hcl", "node_pool \"p\" {\nmachines {\nprovider = \"p\"\ncount = 10000\n}\n}"))
	just16 := func() error {
		if made, err := os.ReadDir(calls); len(made) != 16 {
			return fmt.Errorf("%d calls were made (%w)", len(made), err)
		}
		return nil
	}
	poll(t, just16)
	a.cli("node", "pool", "update", "-description", "the leader has had another round", "p")
	check(t, just16())
}
