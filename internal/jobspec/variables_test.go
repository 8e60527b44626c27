package jobspec

import (
	"strings"
	"testing"
)

const declarations = `
variable "name" { default = "default" }
variable "ports" {
  type    = list(number)
  default = []
  validation {
    condition     = length(var.ports) < 3
    error_message = "At most two ports."
  }
}
variables {
  count = 1
  zones = ["a"]
}
job "j" {
  meta { all = join(" ", [for v in var : jsonencode(v)]) }
}`

func TestVariables(t *testing.T) {
	env := []string{"NOMAD_VAR_name=env", "NOMAD_VAR_other=1"}
	file := func(text string) []File { return []File{{Name: "f", Text: []byte(text)}} }
	for _, tt := range []struct {
		src         Source
		want, fails string
	}{
		{want: `1 "default" [] ["a"]`},
		{src: Source{Env: env}, want: `1 "env" [] ["a"]`},
		{src: Source{Env: append([]string{"DROVER_VAR_name=ours"}, env...)}, want: `1 "ours" [] ["a"]`},
		{src: Source{Env: env, VarFiles: file(`name = "file"`)}, want: `1 "file" [] ["a"]`},
		{src: Source{VarFiles: file(`{"name": "${x}", "ports": ["80"]}`)}, want: `1 "${x}" [80] ["a"]`},
		{src: Source{VarFiles: file(`name = "file"`), Vars: []string{"name=a", "name=b=[c]"}}, want: `1 "b=[c]" [] ["a"]`},
		{src: Source{Vars: []string{"count=2", "ports=[1, 2]", `zones=["a", "b"]`}}, want: `2 "default" [1,2] ["a","b"]`},
		{src: Source{Vars: []string{"x=1"}, VarFiles: file("y = 1"), Lenient: true}, want: `1 "default" [] ["a"]`},
		{src: Source{Vars: []string{"x=1"}}, fails: "-var x: Undefined variable"},
		{src: Source{VarFiles: file("\ny = 1")}, fails: "f:2:1: Undefined variable"},
		{src: Source{Vars: []string{"name"}}, fails: "NAME=VALUE"},
		{src: Source{Env: []string{"NOMAD_VAR_count=x"}}, fails: `NOMAD_VAR_count: Invalid value for variable "count"; a number is required`},
		{src: Source{Vars: []string{"ports=[1, 2, 3]"}}, fails: `j.hcl:7:21: Invalid value for variable "ports"; At most two ports.`},
		{src: Source{Vars: []string{"ports=" + repeat("[", 100)}}, fails: "Nested too deeply"},
		{src: Source{VarFiles: file(`zones = [for x in [{a = 1}, 2] : y]`)}, fails: "Unknown variable"},
		{src: Source{VarFiles: file(`zones = [for x in [["b"]] : x["0"]]`)}, want: `1 "default" [] ["b"]`},
		{src: Source{VarFiles: file(`name = upper("a")`)}, fails: "Function calls not allowed"},
	} {
		tt.src.Name, tt.src.Text = "j.hcl", []byte(declarations)
		if tt.fails != "" {
			_, err := Parse(tt.src)
			wantRefusal(t, err, tt.fails)
		} else if got := mustParse(t, tt.src).Meta["all"]; got != tt.want {
			t.Errorf("got %s, want %s", got, tt.want)
		}
	}
}

func TestErrorsHideSensitiveValues(t *testing.T) {
	text := "variable key { sensitive = true }\n" + inTask("kill_timeout = var.key")
	_, err := Parse(Source{Text: []byte(text), Vars: []string{"key=hunter2\n"}})
	wantRefusal(t, err, "kill_timeout")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the value shows: %v", err)
	}
}

func TestVariableFileMayShareTheJobsName(t *testing.T) {
	text := "variable a {}\n" + inJob("region = node.region")
	job := mustParse(t, Source{Text: []byte(text), VarFiles: []File{{Text: []byte("a = 1")}}})
	if *job.Region != "${node.region}" {
		t.Errorf("got %q", *job.Region)
	}
}
