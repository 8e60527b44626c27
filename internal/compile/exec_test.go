package compile

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/model"
)

func TestExecConfig(t *testing.T) {
	const driver = `"Driver":"exec"`
	job := mustCompile(t, edit{task: driver, config: `"args":["-n",1],"work_dir":"/local","pid_mode":"host","ipc_mode":"private",
		"cap_add":["CAP_NET_RAW"],"cap_drop":["All"]`})
	want := &model.Exec{
		Command: "true", Args: []string{"-n", "1"}, WorkDir: "/local", PIDMode: "host", IPCMode: "private",
		CapAdd: []string{"net_raw"}, CapDrop: []string{"all"},
	}
	if diff := cmp.Diff(want, job.Groups[0].Tasks[0].Exec); diff != "" {
		t.Error(diff)
	}

	for config, want := range map[string]string{
		`"cap_drop":["all"],"pid_mode":"private"`: "",
		`"pid_mode":"host"`:                       "pid_mode",
		`"ipc_mode":"host"`:                       "ipc_mode",
		`"cap_add":["chown"]`:                     "cap_add",
	} {
		if got := mustCompile(t, edit{task: driver, config: config}).Groups[0].Tasks[0].Exec.HostAccess(); got != want {
			t.Errorf("%s reaches the host by %q, want %q", config, got, want)
		}
	}

	for config, want := range map[string]string{
		`"command":""`:              "command is missing",
		`"pid_mode":"${meta.mode}"`: `pid_mode must be "private" or "host"`,
		`"cap_add":["fly"]`:         `"fly", which is not a Linux capability`,
		`"work_dir":"local"`:        "work_dir must be an absolute path",
		`"image":"busybox"`:         `"image" is unknown to exec`,
	} {
		if _, _, err := Job(decode(t, edit{task: driver, config: config}.String()), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error is %v, want %q", config, err, want)
		}
	}
}
