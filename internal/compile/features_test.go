package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

const (
	often   = `"Interval":1000000000,"Timeout":1000000000`
	aPort   = `"Networks":[{"DynamicPorts":[{"Label":"http"}]}]`
	aVolume = `"Volumes":{"v":{"Source":"data"}}`
	batch   = `"Type":"batch",`
)

func service(members string) string {
	return `"Services":[{"Name":"web","PortLabel":"http",` + members + `}]`
}

func template(members string) string {
	return `"Templates":[{"EmbeddedTmpl":"x","DestPath":"local/a",` + members + `}]`
}

// rich has one of each block that full lacks, and draws no warning.
var rich = edit{
	job: batch + `"AllAtOnce":true,"Periodic":{"Specs":["@daily"]},"ParameterizedJob":{"MetaRequired":["a"],"MetaOptional":["b"]}`,
	group: `"Networks":[{"Mode":"cni/lan","Hostname":"h","DNS":{"Servers":["192.0.2.1"]},"CNI":{"Args":{"a":"b"}},
			"ReservedPorts":[{"Label":"a","Value":80}],"DynamicPorts":[{"Label":"http"}]}],
		"Scaling":{"Max":9,"Policy":{"cooldown":"1m"}},` + aVolume + `,` + richService,
	task: `"Driver":"exec","VolumeMounts":[{"Volume":"v","Destination":"/data"}],"DispatchPayload":{"File":"in"},
		"Artifacts":[{"GetterSource":"https://example.com/a"}],"Actions":[{"Name":"a","Command":"ls"}],
		"Identity":{"File":true},"Identities":[{"Name":"other","File":true}],
		"Resources":{"Cores":2,"Devices":[{"Name":"nvidia/gpu/H200","Count":2,
			"Constraints":[{"LTarget":"${device.attr.memory}","Operand":">=","RTarget":"2 GiB"}],
			"Affinities":[{"LTarget":"${device.model}","RTarget":"H200"}]}]},` + richService + `,` +
		template(`"ChangeMode":"script","ChangeScript":{"Command":"ls"},"Wait":{"Min":1000000000}`),
}

var richService = service(`"CheckRestart":{"Limit":2},"Checks":[{"Type":"http","Path":"/",` + often + `}]`)

func TestFeatures(t *testing.T) {
	job := mustCompile(t, rich)
	g := job.Groups[0]
	task := g.Tasks[0]
	for _, c := range [][2]any{
		{job.Gang, true},
		{job.Periodic, &model.Periodic{Crons: []string{"@daily"}, TimeZone: "UTC"}},
		{job.Parameterized.Payload, "optional"},
		{g.Resources, model.Resources{MemoryMB: 300, DiskMB: 300, Cores: 2, GPUs: 2}},
		{g.Scaling, &model.Scaling{Min: 1, Max: 9, Enabled: true}},
		{g.Volumes, []model.Volume{{Name: "v", Source: "data"}}},
		{[]string{g.Services[0].Task, g.Services[0].Checks[0].Task, g.Services[1].Task, g.Services[1].Checks[0].Task}, []string{"", "", "t", "t"}},
		{g.Services[0].Checks[0].Restart, &model.CheckRestart{Limit: 2, Grace: 1e9}},
		{task.Devices[0].Model, "H200"},
		{[]string{task.Identities[0].Name, task.Identities[1].Name}, []string{"", "other"}},
		{fmt.Sprint(task.Templates[0].Perms, task.Templates[0].WaitMax), "-rw-r--r-- 4s"},
		{task.Artifacts[0].Destination, "local/"},
		{mustCompile(t, edit{task: `"Services":[{"Name":"${BASE}-${NOMAD_DC}"}]`}).Groups[0].Services[0].Name, "web-g-t-${NOMAD_DC}"},
		{len(mustCompile(t, edit{group: `"Networks":[{"ReservedPorts":[` + repeat(2, `{"Label":"p#","Value":80,"HostNetwork":"n#"}`) + `]}]`}).Groups[0].Ports), 2},
	} {
		if d := cmp.Diff(c[1], c[0]); d != "" {
			t.Errorf("(-want +got):\n%s", d)
		}
	}
}

func TestFeatureRefusals(t *testing.T) {
	check := func(members string) edit {
		return edit{group: aPort + "," + service(`"Checks":[{`+often+","+members+`}]`)}
	}
	artifact := func(members string) edit { return edit{task: `"Artifacts":[{` + members + `}]`} }
	demandRefusals(t, map[string]edit{
		"periodic is allowed only in a batch":    {job: `"Periodic":{"Specs":["@daily"]}`},
		"failed parsing cron":                    {job: batch + `"Periodic":{"Specs":["61 * * * *"]}`},
		`time_zone "Mars/Olympus" is unknown`:    {job: batch + `"Periodic":{"Specs":["@daily"],"TimeZone":"Mars/Olympus"}`},
		"both required and optional":             {job: batch + `"ParameterizedJob":{"MetaRequired":["a"],"MetaOptional":["a"]}`},
		"all_at_once is not allowed in a system": {job: `"Type":"system","AllAtOnce":true`},

		"which has no deployment":              {job: `"Type":"system","Update":{"Canary":1}`},
		"auto_promote needs a canary":          {group: `"Update":{"AutoPromote":true}`},
		"migrate health_check must be one of":  {group: `"Migrate":{"HealthCheck":"manual"}`},
		`network mode "overlay" is not`:        {group: `"Networks":[{"Mode":"overlay"}]`},
		"network hostname needs a network":     {group: `"Networks":[{"Hostname":"h"}]`},
		`volume type "csi" is not supported`:   {group: `"Volumes":{"v":{"Type":"csi"}}`},
		"count must be between 2 and 3, not 1": {group: `"Count":1,"Scaling":{"Min":2,"Max":3}`},
		"service connect is not supported":     {group: aPort + "," + service(`"Connect":{}`)},
		`service port "http" is neither`:       {group: service(`"Tags":[]`)},
		`"a_b" must be a DNS label`:            {group: `"Services":[{"Name":"a_b"}]`},
		`check type "grpc" is not supported`:   check(`"Type":"grpc"`),
		"an http check needs a path":           check(`"Type":"http","Path":"http://example.com/"`),
		"check interval must be at least 1s":   check(`"Type":"tcp","Interval":1`),
		`check task "u" is not in the group`:   check(`"Type":"script","Command":"x","TaskName":"u"`),

		"volume_mount under raw_exec is not":   {group: aVolume, task: `"VolumeMounts":[{"Volume":"v","Destination":"/a"}]`},
		`volume "w" is not one of the group's`: {task: `"Driver":"exec","VolumeMounts":[{"Volume":"w","Destination":"/a"}]`},
		"needs a main task":                    {task: `"Lifecycle":{"Hook":"prestart"}`},
		"cpu or cores, not both":               {task: `"Resources":{"Cores":1,"CPU":100}`},
		`device "usb" is not supported`:        {task: `"Resources":{"Devices":[{"Name":"usb"}]}`},
		"leaves the allocation's folder":       {task: template(`"DestPath":"../../a"`)},
		"leaves the task's local folder":       {task: `"DispatchPayload":{"File":"../a"}`},
		"perms must be an octal number":        {task: template(`"Perms":"4755"`)},
		"a signal cannot change":               {task: template(`"Envvars":true,"ChangeMode":"signal"`)},
		"Vault":                                {task: template(`"EmbeddedTmpl":"{{ secret \"a\" }}"`)},
		"kind of artifact source":              artifact(`"GetterSource":"s3::https://example.com/a"`),
		"artifact source is not supported":     artifact(`"GetterSource":"git::file:///etc"`),
		`artifact checksum "md5:00" must be`:   artifact(`"GetterSource":"example.com/a","GetterOptions":{"checksum":"md5:00"}`),
	})
}

func TestOptionsOfTheCluster(t *testing.T) {
	e, opts := edit{task: `"Resources":{"MemoryMaxMB":500}`}, options
	plain, warnings, err := Job(decode(t, e.String()), opts)
	if err != nil || len(warnings) != 1 || plain.Groups[0].Digest != mustCompile(t, edit{}).Groups[0].Digest {
		t.Errorf("memory_max without oversubscription: warnings %q, error %v", warnings, err)
	}
	opts.Oversubscribe, opts.DefaultPriority = true, 20
	job, warnings, err := Job(decode(t, e.String()), opts)
	if err != nil || warnings != nil || job.Priority != 20 || job.Groups[0].Tasks[0].MemoryMaxMB != 500 {
		t.Errorf("got %+v, warnings %q, error %v", job, warnings, err)
	}
}

func TestRescaleEqualsASubmission(t *testing.T) {
	counted := func(n int) *model.Job {
		e := rich
		e.group += fmt.Sprintf(`,"Count":%d,"Scaling":{"Min":1,"Max":9}`, n)
		return mustCompile(t, e)
	}
	was := counted(2)
	got, err := Rescale(was, "g", 5, 0)
	if d := cmp.Diff(counted(5), got) + cmp.Diff(counted(2), was); err != nil || d != "" {
		t.Errorf("error %v, differences:\n%s", err, d)
	}
	for count, want := range map[int64]string{-1: "negative", 0: "minimum: 0 < 1", 10: "maximum: 10 > 9", 8: "limit of 7"} {
		if _, err := Rescale(was, "g", count, 7); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("count %d: got %v, want %q", count, err, want)
		}
	}
}
