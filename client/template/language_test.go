package template

import (
	"context"
	"strings"
	"testing"

	"drover/internal/model"
	"drover/internal/templang"
)

func withCluster(t *testing.T, text string) *fixture {
	f := newFixture(t, model.Template{Data: text, Destination: "out"})
	f.serve("/v1/var/db", `{"Path": "db", "Items": {"user": "app", "password": "hunter2"}}`)
	f.serve("/v1/vars", `[{"Path": "db"}]`)
	f.serve("/v1/services", `[{"Services": [{"ServiceName": "web", "Tags": ["a", "b"]}]}]`)
	f.serve("/v1/service/web", `[
		{"ServiceName": "web", "NodeName": "n2", "Datacenter": "dc1", "Address": "192.0.2.2", "Port": 82, "Tags": ["a"], "Passing": true},
		{"ServiceName": "web", "NodeName": "n1", "Datacenter": "dc2", "Address": "192.0.2.1", "Port": 81, "Tags": ["b"], "Meta": {"k": "7"}}]`)
	return f
}

func TestLanguage(t *testing.T) {
	t.Setenv("AGENT_SECRET", "x")
	for _, c := range [][2]string{
		{``, ``},
		{`{{ env "A" }}[{{ env "AGENT_SECRET" }}]{{ envOrDefault "B" "2" }}`, `1[]2`},
		{`{{ with nomadVar "db" }}{{ .user }} {{ .password.Value | toUpper }} [{{ .none }}] {{ .Metadata.Path }}{{ end }}`, `app HUNTER2 [] db`},
		{`{{ range (nomadVar "db").Tuples }}{{ .K }}={{ .V }};{{ end }}`, `password=hunter2;user=app;`},
		{`{{ nomadVar "db" | toJSON }}`, `{"password":"hunter2","user":"app"}`},
		{`{{ nomadVarExists "db" }} {{ nomadVarExists "no" }} {{ range nomadVarList }}{{ . }}{{ end }}`, `true false db`},
		{`{{ range nomadService "web" }}{{ .Address }}:{{ .Port }}{{ end }}`, `192.0.2.2:82`},
		{`{{ range service "web|any" }}{{ .Node }}={{ .Status }} {{ end }}`, `n1=critical n2=passing `},
		{`{{ range service "web@dc2" "any" }}{{ .ServiceMeta.k }}{{ end }}`, `7`},
		{`{{ range services }}{{ if .Tags | contains "b" }}{{ (index (service .Name) 0).Port }}{{ end }}{{ end }}`, `82`},
		{`{{ range $tag, $all := service "web|any" | byTag }}{{ $tag }}{{ range $all }}{{ .Port }}{{ end }}{{ end }}`, `a82b81`},
		{`{{ range $key, $_ := service "web|any" | byMeta "k|int" }}{{ $key }} {{ end }}`, `00000 00007 `},
		{`{{ env "A" | parseInt | add 2 }} {{ 5 | subtract 2 }} {{ 7 | divide 2.0 }} {{ 7 | modulo 4 }}`, `3 3 3.5 3`},
		{`{{ range $i := loop 1 4 }}{{ if eq $i 2 }}{{ continue }}{{ end }}{{ $i }}{{ end }}`, `13`},
		{`{{ define "x" }}<{{ . }}>{{ end }}{{ executeTemplate "x" 1 | replaceAll "1" "2" }}{{ template "x" 3 }}`, `<2><3>`},
		{`{{ $m := parseJSON "{\"a\":{\"b\":[1]}}" }}{{ $m.none }} {{ if eq $m.none nil }}{{ toYAML $m }}{{ end }}`, "<no value> a:\n  b:\n  - 1"},
		{`{{ "a-b" | regexReplaceAll "(.)-(.)" "$2$1" }} {{ regexMatch "^a" "ab" }} {{ printf "%03d" 7 }}`, `ba true 007`},
		{`{{ scratch.MapSet "m" "a/b" 1 }}{{ scratch.Get "m" | explodeMap | toTOML }}`, "[a]\n  b = 1"},
		{`{{ "" | sprig_default "x" | sprig_repeat 2 }} {{ sprig_merge (sprig_dict "a" 1) (sprig_dict "a" 2 "b" 3) }}`, `xx map[a:1 b:3]`},
		{`{{ sockaddr "GetAllInterfaces | include \"flags\" \"loopback\" | include \"type\" \"IPv4\" | attr \"address\"" }}`, `127.0.0.1`},
	} {
		f := withCluster(t, c[0])
		if _, err := f.start().Wait(t.Context()); err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		f.holds("out", c[1])
	}
}

func TestFailuresAndLimits(t *testing.T) {
	t.Parallel()
	const large = `{{ $s := sprig_repeat 100000 "a" }}`
	const aliased = `{{ $b := sprig_dict }}{{ $a := sprig_list $b $b $b $b $b }}{{ $_ := sprig_set $b "k" (sprig_repeat 1000000 "x") }}`
	for _, c := range [][2]string{
		{"\n{{ mustEnv \"B\" }}", "line 2:3: at <mustEnv \"B\">: error calling mustEnv: B is not set"},
		{`{{ (nomadVar "db").password.Value | parseInt }}`, "parsing <redacted>"},
		{`{{ md5sum "a" }}`, "function_denylist"},
		{`{{ file "../../x" }}`, "outside the task's folder"},
		{`{{ divide 0 1 }}`, "divide by zero"},
		{`{{ range 1000000000000 }}{{ end }}`, "too much work"},
		{`{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}`, "more than 100 deep"},
		{`{{ define "x" }}{{ executeTemplate "x" }}{{ end }}{{ template "x" }}`, "more than 100 deep"},
		{large + `{{ range 100 }}{{ $s }}{{ end }}`, "output is larger"},
		{`{{ $s := "a" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`, "larger than 4 MiB"},
		{`{{ $s := "2" }}{{ $t := sprig_toDate "2006-01-02" "2000-01-22" }}{{ range 99 }}{{ $s = $t.Format $s }}{{ end }}`, "MiB"},
		{`{{ $d := sprig_dict }}{{ $_ := sprig_set $d "d" $d }}`, "holds itself"},
		{`{{ scratch.MapSet "m" "a" 1 }}{{ scratch.MapSet "m" "a" (scratch.Get "m") }}{{ scratch.Get "m" }}`, "holds itself"},
		{aliased + `{{ $a }}`, "a value is larger"},
		{aliased + `{{ eq $a $a }}`, "a value is larger"},
		{`{{ sprig_repeat 9999999999 "abc" }}`, "MiB of memory"},
		{`{{ loop 9999999999 }}`, "MiB of memory"},
		{`{{ printf "%999999d" (loop 9999) }}`, "MiB of memory"},
		{large + `{{ replaceAll "a" $s $s }}`, "MiB of memory"},
		{large + `{{ regexReplaceAll "a*b|a" "" $s }}`, "MiB of memory"},
		{`{{ sockaddr "range 1000000000000 }}{{ end" }}`, "one pipeline"},
		{`{{ range 600 }}{{ nomadVarExists (print .) }}{{ end }}`, "may watch 512"},
	} {
		if _, err := withCluster(t, c[0]).start().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestNodesSupplyWhatServersAccept(t *testing.T) {
	own := new(execution).functions()
	for _, name := range templang.Provided() {
		if own[name] == nil && helpers()[name] == nil {
			t.Errorf("%s is accepted, but not supplied", name)
		}
	}
	if got, want := len(own)+len(helpers()), len(templang.Provided()); got != want {
		t.Errorf("%d functions are supplied, and %d accepted", got, want)
	}
}

func TestARenderEndsWithItsTime(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	m := meter{ctx: ctx}
	defer func() {
		if recover() == nil || !strings.Contains(m.err.Error(), "more than 30s") {
			t.Errorf("the error is %v", m.err)
		}
	}()
	m.step()
}
