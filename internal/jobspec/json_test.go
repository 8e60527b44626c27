package jobspec

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const hclInJSON = `{
  "variable": {"zones": {"type": "list(string)", "default": ["a"]}},
  "locals": {"b": "${upper(local.a)}", "a": "\u0078"},
  "job": {"j": {
    "datacenters": "${var.zones}",
    "meta": {"k": "\"${local.b} ${attr.kernel.name}"},
    "dynamic": {"group": {"for_each": ["g"], "iterator": "it", "labels": ["${it.value}"], "content": {
      "task": {"t": {"config": {"args": [1]}, "resources": {"cpu": 5}}}
    }}}
  }}
}`

func TestHCLInJSON(t *testing.T) {
	want := mustParse(t, Source{Text: []byte(inJob(`
		datacenters = ["a"]
		meta { k = "\"X ${attr.kernel.name}" }
		group g {
			task t {
				config { args = [1] }
				resources { cpu = 5 }
			}
		}`))})
	if diff := cmp.Diff(want, mustParse(t, Source{Text: []byte(hclInJSON)})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestIsJSON(t *testing.T) {
	for text, want := range map[string]bool{
		`{"Job": {"ID": "a"}}`:  true,
		`{"job": {"id": "a"}}`:  true,
		"\ufeff {\"ID\": \"a\"": true,
		hclInJSON:               false,
		`job "a" {}`:            false,
	} {
		if got := IsJSON("-", []byte(text)); got != want {
			t.Errorf("IsJSON(%q) = %v", text, got)
		}
	}
}

func TestParseJSON(t *testing.T) {
	for _, text := range []string{`{"ID": "a"}`, `{"Job": {"ID": "a"}}`, "\ufeff" + `{"job": {"id": "a", "VaultToken": ""}}`} {
		if job, err := ParseJSON("j.json", []byte(text)); err != nil || *job.ID != "a" {
			t.Errorf("%s: got %v, %v", text, job, err)
		}
	}
	for text, want := range map[string]string{
		"":                                      "j.json:1:1: Invalid JSON",
		"{\n\"ID\": \"a\",\n}":                  "j.json:3:1: Invalid JSON",
		`{"ID": "a"} {}`:                        "Invalid JSON",
		`{"Job": null}`:                         "Missing job",
		`{}`:                                    "Missing job",
		`[]`:                                    "The job must be an object",
		`{"Job": {"ID": "a"}, "Extra": 1}`:      `no field named "Extra"`,
		`{"VaultToken": "s"}`:                   `no field named "VaultToken"`,
		"{\"TaskGroups\": [{\n\"Cont\": 1}]}":   `j.json:2:6: Unknown key; TaskGroup has no field named "Cont"`,
		"{\"Update\": {\n\"Stagger\": \"5s\"}}": "j.json:2:15: Unsuitable value; Update.Stagger must be a whole number of nanoseconds",
		`{"TaskGroups": [null]}`:                "not null",
		`{"TaskGroups": [` + repeat("{},", maxBlocks) + "{}]}": "Too many objects",
	} {
		_, err := ParseJSON("j.json", []byte(text))
		wantRefusal(t, err, want)
	}
}
