package templang

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for text, want := range map[string]string{
		`{{ range service "web" }}{{ .Port | add 1 }}{{ end }}`: "",
		`{{ key "a" }}`:                                       `line 1: function "key" reads Consul's KV store`,
		"\n{{ with secret \"a\" }}{{ end }}":                  `line 2: function "secret" reads Vault`,
		`{{ define "x" }}{{ (caLeaf "a").CertPEM }}{{ end }}`: "needs Consul Connect",
		`{{ if 1 }}{{ else }}{{ sprig_env "HOME" }}{{ end }}`: "outside the task",
		`{{ _step }}`:    `"_step" is not defined`,
		"\n\n{{ if 1 }}": "line 3: unexpected EOF",
		strings.Repeat("{{if 1}}", 200) + strings.Repeat("{{end}}", 200): "nests more than",
		strings.Repeat("{{if 1}}", 20_000):                               "more than 10000 actions",
	} {
		if err := Check(text, "", ""); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
	if err := Check(`{{ key "a" }} [[ env "A" ]]`, "[[", "]]"); err != nil {
		t.Errorf("with other delimiters: %v", err)
	}
}
