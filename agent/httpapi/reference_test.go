package httpapi

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover/acl"
	"drover/agent/httpapi/view"
	"drover/internal/generated"
)

const referenceIntro = "# Routes\n\n" +
	"`make docs` writes this page from the table of routes. [HTTP API](../api.md) has the conventions and parameters.\n\n" +
	"- **Needs** is what lets a request in. It is then checked on each object, and some requests need more.\n" +
	"- A type in `api` is [Nomad's](https://pkg.go.dev/github.com/hashicorp/nomad/api), and one in `rest` is in\n" +
	"  [internal/wire/rest](../../internal/wire/rest). Other bodies are shown as `JSON`.\n" +
	"- A *blocking* route takes `index` and `wait`. A *list* takes `filter`, `per_page` and `next_token`.\n" +
	"- The leader answers, unless the notes say otherwise. With `stale`, any server does.\n"

func TestReferenceIsCurrent(t *testing.T) {
	all := routes()
	slices.SortStableFunc(all, func(a, b route) int {
		return cmp.Or(cmp.Compare(section(a), section(b)), cmp.Compare(pathOf(a), pathOf(b)))
	})
	var page strings.Builder
	for i, r := range all {
		if i == 0 || section(r) != section(all[i-1]) {
			fmt.Fprintf(&page, "\n## %s\n\n| Route | Needs | Takes | Gives | Notes |\n|---|---|---|---|---|\n", section(r))
		}
		var needs []string
		for _, p := range append([]acl.Permission{r.need}, r.instead...) {
			needs = append(needs, p.String())
		}
		notes := slices.DeleteFunc([]string{r.shape.kind, placeNotes[r.place]}, func(note string) bool { return note == "" })
		page.WriteString(generated.Row("`"+strings.ReplaceAll(r.pattern, "...", "")+"`", strings.Join(needs, " or "),
			bodyName(r.shape.takes), bodyName(r.shape.gives), strings.Join(notes, ", ")))
	}
	generated.Check(t, "../../docs/reference/routes.md", referenceIntro+page.String())
}

var placeNotes = map[place]string{leaderUnlessStale: "`stale`", namedNode: "`node_id`", anyServer: "any server", thisAgent: "the asked agent"}

func pathOf(r route) string { return strings.Fields(r.pattern)[1] }

// section is the first word of a route's path, in the singular.
func section(r route) string {
	word := strings.Split(strings.TrimPrefix(pathOf(r), "/v1"), "/")[1]
	if word == "status" || word == "metrics" {
		return word
	}
	return strings.TrimSuffix(word, "s")
}

var publicType = regexp.MustCompile(`^(\[\]|map\[string\])*((api|rest)\.)?\w+$`)

func bodyName(t reflect.Type) string {
	if t == nil || t == reflect.TypeFor[nothing]() {
		return ""
	}
	if t == reflect.TypeFor[*view.PolledSummary]() {
		return "`api.JobSummary`"
	}
	if name := strings.ReplaceAll(t.String(), "*", ""); publicType.MatchString(name) {
		return "`" + name + "`"
	}
	return "`JSON`"
}
