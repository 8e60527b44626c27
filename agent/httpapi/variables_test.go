package httpapi

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"drover/internal/model"
)

func (v *victim) secretProbes() []probe {
	const in = "?namespace=eng/ml2"
	v.admin.ok("PUT /v1/var/zzpath"+in, items("zzvalue"))
	spare := parse[rotation](v.root.ok("PUT /v1/operator/keyring/rotate?publish_time=9000000000000000000", nil)).Key.KeyID
	return []probe{
		{request: "GET /v1/vars" + in},
		{request: "GET /v1/var/zzpath" + in},
		{request: "PUT /v1/var/zzpath" + in + "&cas=0", body: items("zzother"), ends: "zzvalue"},
		{request: "PUT /v1/var/zzpath", body: `{"Namespace": "eng/ml2", "Items": {"k": "zzother"}}`},
		{request: "DELETE /v1/var/zzpath" + in + "&cas=0", ends: "zzother"},
		{request: "GET /v1/operator/keyring/keys"},
		{request: "PUT /v1/operator/keyring/rotate"},
		{request: "DELETE /v1/operator/keyring/key/" + spare},
		{request: "GET /.well-known/jwks.json", shared: true},
		{request: "GET /.well-known/openid-configuration", ends: "oidc_issuer"},
	}
}

func items(value string) api.Variable { return api.Variable{Items: api.VariableItems{"k": value}} }

func onPaths(namespace string, paths ...string) string {
	text := `namespace "` + namespace + `" { variables {`
	for _, word := range paths {
		path, capability, _ := strings.Cut(word, "=")
		text += ` path "` + path + `" { capabilities = ["` + capability + `"] }`
	}
	return text + " } }\n"
}

func TestVariablesRefuseBadInput(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.ok("PUT /v1/namespace/small", `{"Caps": {"VariableBytes": 200}}`)
	a.ok("PUT /v1/var/a?namespace=small", items(strings.Repeat("x", 100)))
	for _, tt := range []struct {
		request string
		body    any
		status  int
		words   string
	}{
		{"PUT /v1/var/a.b", items("v"), 400, "invalid path"},
		{"PUT /v1/var/nomad/other", items("v"), 400, "reserved"},
		{"PUT /v1/var/a", nil, 400, "missing required Items"},
		{"PUT /v1/var/a", items(strings.Repeat("x", maxVariableBytes)), 400, "limited to 64 KiB"},
		{"PUT /v1/var/a?cas=x", items("v"), 400, "cas"},
		{"PUT /v1/var/a?namespace=none", items("v"), 400, "does not exist"},
		{"PUT /v1/var/a?lock-acquire", `{"Lock": {"TTL": "1s"}}`, 400, "TTL"},
		{"GET /v1/var/a", nil, 404, "variable not found"},
		{"PUT /v1/var/b?namespace=small", items(strings.Repeat("x", 100)), 409, "variable_bytes"},
		{"PUT /v1/var/a?namespace=small", items(strings.Repeat("y", 100)), 200, ""},
		{"DELETE /v1/namespace/small", nil, 409, "has variables"},
		{"DELETE /v1/namespace/small?recursive", nil, 200, ""},
		{"GET /v1/vars?namespace=*", nil, 200, "[]"},
	} {
		a.call(tt.request, tt.body).want(tt.status, tt.words)
	}
}

func TestPathRulesFilterListsAndConflicts(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{}, "eng/ml")
	for _, path := range []string{"app/a", "app/b", "app/secret", "drop", "other"} {
		root.ok("PUT /v1/var/"+path+"?namespace=eng/ml", items("hidden"))
	}
	a := root.holding("", "dev", onPaths("eng", "app/*=read", "app/secret=deny", "drop=write"))
	equal(t, "list", column(a.get("/v1/vars?namespace=*"), "Path"), []string{"app/a", "app/b"})
	next := a.get("/v1/vars?namespace=eng/**&per_page=1").header.Get("X-Nomad-NextToken")
	equal(t, "second page", column(a.get("/v1/vars?namespace=eng/**&next_token="+next), "Path"), []string{"app/b"})
	a.call("GET /v1/var/app/secret?namespace=eng/ml", nil).want(403, "Permission denied")

	conflict := parse[api.Variable](a.call("PUT /v1/var/drop?namespace=eng/ml&cas=0", items("new")).want(409, ""))
	if conflict.Items != nil || conflict.ModifyIndex == 0 {
		t.Errorf("one who may not read is told %+v", conflict)
	}
}

func TestAReaderWaitsForAVariableToComeAndGo(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	waiting := a.later("GET /v1/var/x?index=" + a.call("GET /v1/var/x", nil).want(404, "").index())
	a.ok("PUT /v1/var/x", items("here"))
	waiting = a.later("GET /v1/var/x?index=" + (<-waiting).want(200, "here").index())
	a.call("DELETE /v1/var/x", nil).want(http.StatusNoContent, "")
	(<-waiting).want(404, "")
}

func TestALockAdmitsOnlyItsHolder(t *testing.T) {
	t.Parallel()
	root := startWithACLs(t, Config{})
	a := root.holding("", "writer", onPaths("default", "*=write", "*=read", "*=destroy"))
	a.ok("PUT /v1/var/l", items("kept"))
	held := api.Variable{Lock: parse[api.Variable](a.ok("PUT /v1/var/l?lock-acquire", nil)).Lock}
	if got := parse[api.Variable](a.get("/v1/var/l")); got.Lock != nil || got.Items["k"] != "kept" {
		t.Errorf("a reader is told %+v", got)
	}
	other := api.Variable{Lock: &api.VariableLock{ID: model.NewID().String()}}
	for _, query := range []string{"lock-acquire", "lock-renew", "lock-release"} {
		a.call("PUT /v1/var/l?"+query, other).want(409, "")
	}
	a.call("PUT /v1/var/l", items("x")).want(409, "")
	a.call("DELETE /v1/var/l", nil).want(409, "")
	held.Items = api.VariableItems{"k": "changed"}
	for _, query := range []string{"", "lock-renew", "lock-release", "lock-acquire"} {
		a.ok("PUT /v1/var/l?"+query, held)
	}
}

func TestAFullRotationChangesNoVariableAndFreesTheOldKey(t *testing.T) {
	t.Parallel()
	a := start(t, Config{})
	a.ok("PUT /v1/var/x", items("plaintext"))
	before, old := a.get("/v1/var/x"), column(a.get("/v1/operator/keyring/keys"), "KeyID")[0]
	a.call("DELETE /v1/operator/keyring/key/"+old, nil).want(400, "active")
	a.ok("PUT /v1/operator/keyring/rotate", nil)
	a.call("DELETE /v1/operator/keyring/key/"+old, nil).want(409, "in use")
	a.ok("PUT /v1/operator/keyring/rotate?full", nil)
	until(a, "/v1/operator/keyring/keys?prefix="+old, func(keys []api.RootKeyMeta) bool { return keys[0].State == api.RootKeyStateInactive })
	a.ok("DELETE /v1/operator/keyring/key/"+old, nil)
	after := a.get("/v1/var/x")
	equal(t, "the variable", after.body+after.index(), before.body+before.index())

	var saved bytes.Buffer
	must(t, a.server.State().Snapshot().Save(&saved))
	if bytes.Contains(saved.Bytes(), []byte("plaintext")) {
		t.Error("a snapshot holds the plaintext")
	}
}

func TestASnapshotUnderAnotherSecretSaysWhyVariablesAreLost(t *testing.T) {
	t.Parallel()
	from, to := start(t, Config{}), start(t, Config{})
	from.ok("PUT /v1/var/x", items("old"))
	to.ok("PUT /v1/operator/snapshot", from.get("/v1/operator/snapshot").body)
	to.call("GET /v1/var/x", nil).want(409, "different server.encrypt")
	to.ok("PUT /v1/var/x", items("new"))
	to.get("/v1/var/x").want(200, "new")
}
