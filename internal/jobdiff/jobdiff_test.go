package jobdiff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"
)

const web = `{"ID": "web", "Version": 1, "Datacenters": ["dc1", "dc3"], "Meta": {"k": "1"},
	"Constraints": [{"LTarget": "a", "RTarget": "x"}, {"LTarget": "b", "RTarget": "x"}],
	"TaskGroups": [{"Name": "g", "Count": 2, "Networks": [{"DynamicPorts": [{"Label": "http"}]}], "Tasks": [
		{"Name": "t", "Env": {"A": "a"}, "KillTimeout": 5000000000, "Resources": {"CPU": 100},
		 "Config": {"command": "sleep", "args": [1000000]}}]}]}`

// edited returns web after replacements, given as old and new text in turn.
func edited(t *testing.T, replacements ...string) *api.Job {
	t.Helper()
	job := &api.Job{}
	if err := json.Unmarshal([]byte(strings.NewReplacer(replacements...).Replace(web)), job); err != nil {
		t.Fatal(err)
	}
	job.Canonicalize()
	return job
}

// render writes a diff a line to a part, with > for each level of nesting.
func render(diff *api.JobDiff) []string {
	var lines []string
	var write func(depth int, kind, title string, notes []string, fields []*api.FieldDiff, objects []*api.ObjectDiff)
	write = func(depth int, kind, title string, notes []string, fields []*api.FieldDiff, objects []*api.ObjectDiff) {
		lines = append(lines, strings.Repeat("> ", depth)+strings.Join(append([]string{kind + " " + title}, notes...), ", "))
		for _, f := range fields {
			write(depth+1, f.Type, fmt.Sprintf("%s: %s/%s", f.Name, f.Old, f.New), f.Annotations, nil, nil)
		}
		for _, o := range objects {
			write(depth+1, o.Type, o.Name, nil, o.Fields, o.Objects)
		}
	}
	write(0, diff.Type, diff.ID, nil, diff.Fields, diff.Objects)
	for _, g := range diff.TaskGroups {
		write(0, g.Type, g.Name, nil, g.Fields, g.Objects)
		for _, task := range g.Tasks {
			write(1, task.Type, task.Name, task.Annotations, task.Fields, task.Objects)
		}
	}
	return lines
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"order and the server's fields do not count": {
			[]string{`"Version": 1`, `"Version": 2`, `"dc1", "dc3"`, `"dc3", "dc1"`, `t": "a"`, `t": "b"`, `t": "b"`, `t": "a"`}, `
			None web
			None g
			> None t`,
		},
		"sets": {[]string{"dc3", "dc2", `"b"`, `"c"`}, `
			Edited web
			> Deleted Constraint
			> > Deleted LTarget: b/
			> > Deleted RTarget: x/
			> Added Constraint
			> > Added LTarget: /c
			> > Added RTarget: /x
			> Edited Datacenters
			> > None Datacenters: dc1/dc1
			> > Added Datacenters: /dc2
			> > Deleted Datacenters: dc3/
			None g
			> None t`,
		},
		"maps and config": {[]string{`"k": "1"`, `"k": "2"`, `"A": "a"`, `"B": ""`, "[1000000]", `["1", {"x": true}]`}, `
			Edited web
			> Edited Meta[k]: 1/2
			Edited g
			> Edited t, forces create/destroy update
			> > Deleted Env[A]: a/
			> > Added Env[B]: /
			> > Edited Config
			> > > Edited args[0]: 1000000/1
			> > > Added args[1][x]: /true
			> > > None command: sleep/sleep`,
		},
		"in place": {[]string{`"Count": 2`, `"Count": 1`, "5000000000", "7000000000"}, `
			Edited web
			Edited g
			> Edited Count: 2/1, forces destroy
			> Edited t, forces in-place update
			> > Edited KillTimeout: 5000000000/7000000000`,
		},
		"nested blocks": {[]string{"http", "www", `"CPU": 100`, `"CPU": 50`}, `
			Edited web
			Edited g
			> Deleted Network
			> > Deleted Dynamic Port
			> > > Deleted IgnoreCollision: false/
			> > > Deleted Label: http/
			> > > Deleted To: 0/
			> > > Deleted Value: 0/
			> Added Network
			> > Added Dynamic Port
			> > > Added IgnoreCollision: /false
			> > > Added Label: /www
			> > > Added To: /0
			> > > Added Value: /0
			> Edited t, forces create/destroy update
			> > Edited Resources
			> > > Edited CPU: 100/50
			> > > None Cores: 0/0
			> > > None MemoryMB: 300/300`,
		},
	} {
		diff := Diff(edited(t), edited(t, c.edits...))
		Annotate(diff, nil)
		if d := cmp.Diff(strings.Split(c.want, "\n\t\t\t")[1:], render(diff)); d != "" {
			t.Errorf("%s (-want +got):\n%s", name, d)
		}
	}
}

func TestWholeJobAddedOrDeleted(t *testing.T) {
	for kind, c := range map[string]struct {
		diff   *api.JobDiff
		forces string
	}{
		Added:   {Diff(nil, edited(t)), ForcesCreate},
		Deleted: {Diff(edited(t), nil), ForcesDestroy},
	} {
		Annotate(c.diff, nil)
		lines := render(c.diff)
		for _, line := range lines {
			if !strings.HasPrefix(strings.TrimLeft(line, "> "), kind) {
				t.Errorf("line %q is not %s", line, kind)
			}
		}
		if text := strings.Join(lines, "\n"); strings.Count(text, c.forces) != 2 {
			t.Errorf("want the count and the task marked %q:\n%s", c.forces, text)
		}
	}
}

func TestAnnotateFollowsThePlan(t *testing.T) {
	diff := Diff(edited(t), edited(t, `"CPU": 100`, `"CPU": 100, "IOPS": 5`))
	Annotate(diff, map[string]*api.DesiredUpdates{"g": {Place: 1, InPlaceUpdate: 2}})
	group := diff.TaskGroups[0]
	if d := cmp.Diff(map[string]uint64{"create": 1, "in-place update": 2}, group.Updates); d != "" {
		t.Error(d)
	}
	if d := cmp.Diff([]string{ForcesInPlace}, group.Tasks[0].Annotations); d != "" {
		t.Error(d)
	}
}

// These are the names that Nomad 1.11.3 shows.
func TestBlocksAreNamedOneAtATime(t *testing.T) {
	lines := render(Diff(edited(t), edited(t,
		`"Count": 2`, `"Count": 2, "Volumes": {"v": {}}, "Services": [{"Checks": [{}]}]`,
		`"CPU": 100}`, `"CPU": 100, "Devices": [{}]}, "Artifacts": [{}], "Templates": [{}], "Identities": [{}], "Actions": [{}], "VolumeMounts": [{}]`)))
	for name := range strings.FieldsSeq("Volume Service Check Device Artifact Template Identity Action VolumeMount") {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasSuffix(line, "> Added "+name) }) {
			t.Errorf("no %s was added in:\n%s", name, strings.Join(lines, "\n"))
		}
	}
}
